name: containers

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  compose:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      RAY_AUTH_MODE: token
      RAY_USAGE_STATS_ENABLED: "0"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Make room for Triton's image
        run: sudo rm -rf /usr/share/dotnet /usr/local/lib/android /opt/ghc
      - name: Prepare the clients, the token and a corpus
        run: |
          pip install "ray[default]==2.61.0" duckdb-cli
          token=$(openssl rand -hex 32)
          echo "::add-mask::$token"
          { echo "RAY_AUTH_TOKEN=$token"; echo "UNITGLOSS_USER=$(id -u):$(id -g)"; } >> "$GITHUB_ENV"
          cp -r cli/sample data/corpus
      - run: docker compose build
      - run: docker compose up -d
      - run: >-
          ray job submit --address http://127.0.0.1:8265 --
          unitgloss explain vdcnn_dbpedia /data/corpus --db /data/run.duckdb
          --ray auto --triton triton:8001
      - run: duckdb data/run.duckdb "FROM alignments"
      - name: Every live unit has its concepts
        run: >-
          test "$(duckdb -csv -noheader data/run.duckdb
          'SELECT count(*) = 3 * (SELECT count(*) FROM units WHERE NOT dead) AND count(*) > 0 FROM alignments')" = true
      - if: failure()
        run: docker compose logs
