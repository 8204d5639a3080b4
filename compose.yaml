# Triton and a Ray cluster on one machine. docs/cluster.md shows how to set the token and send jobs.
name: unitgloss

x-unitgloss: &unitgloss
  build: .
  init: true
  user: ${UNITGLOSS_USER:-1000:1000}

x-repository: &repository
  <<: *unitgloss
  network_mode: none

x-triton: &triton
  image: nvcr.io/nvidia/tritonserver:26.07-py3
  # A model that does not load is left out, and the server is ready without it.
  command: tritonserver --model-repository=/repository --exit-on-error=false --strict-readiness=false
  user: ${UNITGLOSS_USER:-1000:1000}
  restart: unless-stopped
  environment:
    AWS_EC2_METADATA_DISABLED: "true"
    ORT_DISABLE_TELEMETRY: "1"
    NVIDIA_TF32_OVERRIDE: "0" # TF32 is too coarse for results that agree to 1e-4
  healthcheck:
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8000/v2/health/ready"]
    interval: 5s
    start_period: 120s

x-ray: &ray
  <<: *unitgloss
  shm_size: 2gb # holds Ray's object store, which by default would ask for 30% of the memory
  restart: unless-stopped
  environment:
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it first, as docs/cluster.md shows}
  volumes:
    - ./data:/data
    - ./model_repository:/models:ro

services:
  # Writes ./model_repository's models, with their derived graphs, for Triton. Then it ends.
  repository:
    <<: *repository
    command: [unitgloss, serve, /models, --out, /repository]
    volumes: ["./model_repository:/models:ro", "repository:/repository"]

  triton:
    <<: *triton
    volumes: ["repository:/repository:ro"]
    ports: ["127.0.0.1:8001:8001"]
    depends_on:
      repository: { condition: service_completed_successfully }

  # It has no CPUs for tasks, which leaves its share of the machine to the job's one writer.
  ray-head:
    <<: *ray
    command: >-
      ray start --block --object-store-memory=1500000000
      --head --num-cpus=0 --port=6379 --dashboard-host=0.0.0.0
    ports: ["127.0.0.1:8265:8265"]
    healthcheck:
      test: [CMD, ray, job, list, --address, "http://127.0.0.1:8265"]
      interval: 10s
      timeout: 30s
      start_period: 60s
    depends_on:
      triton: { condition: service_healthy }
      triton-gpu: { condition: service_healthy, required: false }

  ray-worker:
    <<: *ray
    command: >-
      ray start --block --object-store-memory=1500000000
      --address=ray-head:6379 --num-cpus=${WORKER_CPUS:-2}
    depends_on:
      ray-head: { condition: service_healthy }

  repository-gpu:
    <<: *repository
    profiles: [gpu]
    command: [unitgloss, serve, /models, --out, /repository, --device, cuda]
    volumes: ["./model_repository:/models:ro", "repository-gpu:/repository"]

  triton-gpu:
    <<: *triton
    profiles: [gpu]
    volumes: ["repository-gpu:/repository:ro"]
    ports: ["127.0.0.1:8011:8001"]
    depends_on:
      repository-gpu: { condition: service_completed_successfully }
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]

volumes:
  repository:
  repository-gpu:
