# Scrape each node, not the load balancer. This finds the nodes of deploy/compose from inside its network.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: browserpool
    authorization:
      credentials_file: /run/secrets/browserpool-token
    dns_sd_configs:
      - {names: [node], type: A, port: 9222}
