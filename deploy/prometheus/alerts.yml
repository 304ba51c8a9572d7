groups:
  - name: warmset
    rules:
      - alert: WarmsetDown
        expr: up{job="warmset"} == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "The hub does not answer, or cannot reach its database. Running jobs go on, but no run can start."
      - alert: WarmsetRefusingRequests
        expr: sum by (reason) (rate(warmset_refused_requests_total{reason!="client_stalled"}[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The hub keeps refusing requests ({{ $labels.reason }}). Add a web server, or look for a slow source."
      - alert: WarmsetSchedulerStopped
        expr: warmset_scheduler_age_seconds > 120
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Nothing is evicted, and no stalled work is requeued. Start warmset-server scheduler."
      - alert: WarmsetCacheDown
        expr: warmset_cache_up == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "Cache {{ $labels.cache }} cannot be read. Run warmset-server doctor."
      - alert: WarmsetCacheUnchecked
        expr: warmset_cache_check_age_seconds > 600
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "No worker has checked cache {{ $labels.cache }} for ten minutes. Its site may be cut off."
      - alert: WarmsetNoWorker
        expr: warmset_oldest_step_seconds > 300 and warmset_steps_running == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Work waits in queue {{ $labels.queue }}, and no worker takes it."
      - alert: WarmsetCacheNearlyFull
        expr: warmset_cache_nearly_full == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Cache {{ $labels.cache }} stays above its high watermark. Raise its capacity, or look at its pins."
      - alert: WarmsetCacheOvercommitted
        expr: warmset_cache_overcommitted_bytes > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Cache {{ $labels.cache }} has more capacity than its disk has room. Lower it, or free some space."
      - alert: WarmsetCacheLowOnInodes
        expr: warmset_cache_disk_free_inodes / warmset_cache_disk_inodes < 0.05
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The disk of cache {{ $labels.cache }} is running out of inodes. Evict versions with many files."
      - alert: WarmsetDamage
        expr: warmset_damaged_placements > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Cache {{ $labels.cache }} holds damaged files. Run warmset verify --repair."
      - alert: WarmsetLastCopies
        expr: warmset_last_copies > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Cache {{ $labels.cache }} holds versions that their source cannot rebuild. Run warmset keep."
      - alert: WarmsetFillsFailing
        expr: warmset_failed_jobs_last_hour{kind="fill"} >= 3
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Several fills have failed in the last hour. The overview says why."
