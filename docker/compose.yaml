# The simulated link as separate services: docker compose -f docker/compose.yaml up --build
name: gr-e2e

x-radio: &radio
  build: { context: .., dockerfile: docker/Dockerfile, args: { ROLE: radio } }
  init: true
  volumes: [keys:/home/e2e/keys:ro]
  depends_on: { keys: { condition: service_completed_successfully } }

services:
  keys:
    <<: *radio
    command: [sh, -c, test -f keys/peer.key || gr-e2e keys --out keys]
    volumes: [keys:/home/e2e/keys]
    depends_on: {}
  collector:
    <<: *radio
    command: gr-e2e collect --endpoint tcp://0.0.0.0:5750 --keys keys
  link:
    <<: *radio
    command:
      - sh
      - -c
      - >-
        gr-e2e grc --compile . /src/flowgraphs/simulated_link.grc &&
        exec python simulated_link.py --endpoint tcp://collector:5750 --keys keys
  trainer:
    <<: *radio
    build: { context: .., dockerfile: docker/Dockerfile, args: { ROLE: trainer } }
    command: gr-e2e train --endpoint tcp://collector:5750 --keys keys --out models/model.safetensors
    volumes: [keys:/home/e2e/keys:ro, models:/home/e2e/models]

volumes:
  keys:
  models:
