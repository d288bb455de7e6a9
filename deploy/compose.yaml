# MUSE_FRAMES=/dev/shm/frames MUSE_TOKEN=... GRAFANA_PASSWORD=... docker compose -f deploy/compose.yaml up -d
# All ports are bound to loopback: MUSE on 8000, Prometheus on 9090 and Grafana on 3000.
name: muse

services:
  muse:
    build: {context: .., target: cpu}
    environment:
      MUSE_TOKEN: ${MUSE_TOKEN:?set the daemon's authentication token}
      MUSE_GCN_CLIENT_ID: ${MUSE_GCN_CLIENT_ID:-}
      MUSE_GCN_CLIENT_SECRET: ${MUSE_GCN_CLIENT_SECRET:-}
    volumes:
      - ${MUSE_FRAMES:?set the frame directory to watch}:/frames:ro
      - state:/state
    ports: ["127.0.0.1:8000:8000"]
    cap_drop: [ALL]
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    secrets: [muse_token]
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set the Grafana admin password}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/muse.json
    volumes:
      - ./grafana:/etc/grafana/provisioning:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped

secrets:
  muse_token: {environment: MUSE_TOKEN}

volumes:
  state:
  prometheus:
  grafana:
