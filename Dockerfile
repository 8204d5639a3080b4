# unitgloss with Ray and Triton's client: the image of the Ray head and workers in compose.yaml.
FROM python:3.11.9-slim-bookworm

# Without that file in the home folder, Ray asks each cloud's metadata address which cloud it is in.
# The folders are open to all, so that the containers can run as the owner of ./data.
RUN useradd --create-home --uid 1000 unitgloss \
    && echo '{}' > /home/unitgloss/ray_bootstrap_config.yaml \
    && mkdir /data /repository \
    && chmod 1777 /home/unitgloss /data /repository

COPY . /src
RUN pip install --no-cache-dir "/src[ray,triton]" ray==2.61.0 && rm -r /src

ENV HOME=/home/unitgloss \
    ORT_DISABLE_TELEMETRY=1 \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled://
USER unitgloss
WORKDIR /data
CMD ["unitgloss", "--help"]
