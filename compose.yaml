# CINNABAR_PASSWORD=... docker compose up
services:
  cinnabar:
    build: .
    command: ["cinnabar-server", "/etc/cinnabar.conf"]
    configs:
      - source: server
        target: /etc/cinnabar.conf
    ports:
      - "127.0.0.1:6379:6379"
    volumes:
      - data:/data
    restart: unless-stopped
    # A shutdown waits for replicas, and then saves.
    stop_grace_period: 5m

configs:
  server:
    # Clients outside the container are not local, so protected mode refuses them without a password.
    content: |
      requirepass "${CINNABAR_PASSWORD:?choose a password}"

volumes:
  data:
