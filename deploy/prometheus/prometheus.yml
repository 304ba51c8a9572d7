# Scrape one address: every web server gives the same figures.
# The token is an administrator's: warmset token create --scope read --expires never
rule_files: [alerts.yml]
scrape_configs:
  - job_name: warmset
    scrape_interval: 30s
    authorization: {credentials_file: warmset.token}
    static_configs:
      - targets: ["web:8000"]
