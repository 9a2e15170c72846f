# prometheus --config.file=prometheus.yml
global:
  scrape_interval: 5s

scrape_configs:
  - job_name: afterturn
    static_configs:
      - targets: ["127.0.0.1:8766"]
    # With an API key:
    # authorization: {credentials_file: /path/to/key}
    metric_relabel_configs:
      # Ray's metrics port has the same series with `ray_` in front, and grafana.json uses those names.
      - source_labels: [__name__]
        regex: (afterturn_.*)
        target_label: __name__
        replacement: ray_$1

  # To scrape Ray instead, with its own metrics too, use the port that `afterturn serve` prints:
  # - job_name: ray
  #   static_configs:
  #     - targets: ["127.0.0.1:PORT"]
