SDK:
  warmset:
    File:
      open: {}
      path: {}
      read: {}
      size: {}
    Run:
      data: {}
      id: {}
      outputs: {}
      published: {}
      refs: {}
    Stream:
      __enter__: {}
      __exit__:
        '*': {}
      __iter__: {}
      __len__: {}
      __next__: {}
      close: {}
      position: {}
      ref: {}
    Version:
      bytes: {}
      cached_on: {}
      created_at: {}
      created_by: {}
      digest: {}
      files: {}
      first_files: {}
      message: {}
      ref: {}
      tags: {}
    WarmsetError:
      __init__:
        code:
          by keyword: {}
          default 'failed': {}
          position 2: {}
        detail:
          (required): {}
          by keyword: {}
          position 1: {}
      code: {}
    run:
      cluster:
        by keyword: {}
      data:
        by keyword: {}
      experiment:
        by keyword: {}
      key:
        by keyword: {}
      lease:
        by keyword: {}
      like:
        by keyword: {}
      nodes:
        by keyword: {}
      outputs:
        by keyword: {}
      params:
        by keyword: {}
      progress:
        by keyword: {}
        default True: {}
      scratch:
        by keyword: {}
    stream:
      cluster:
        by keyword: {}
      epoch:
        by keyword: {}
        default 0: {}
      even:
        by keyword: {}
      experiment:
        by keyword: {}
      key:
        by keyword: {}
      lease:
        by keyword: {}
      rank:
        by keyword: {}
        default 0: {}
      ref:
        (required): {}
        by keyword: {}
        position 0: {}
      seed:
        by keyword: {}
        default 0: {}
      shuffle:
        by keyword: {}
        default False: {}
      start:
        by keyword: {}
        default 0: {}
      worker:
        by keyword: {}
      workers:
        by keyword: {}
      world_size:
        by keyword: {}
        default 1: {}
    use:
      cluster:
        by keyword: {}
      experiment:
        by keyword: {}
      key:
        by keyword: {}
      lease:
        by keyword: {}
      progress:
        by keyword: {}
        default True: {}
      ref:
        (required): {}
        by keyword: {}
        position 0: {}
    version:
      ref:
        (required): {}
        by keyword: {}
        position 0: {}
  warmset.mlflow:
    log_inputs:
      run_id:
        by keyword: {}
        position 0: {}
  warmset.torch:
    Dataset:
      __getitem__:
        index:
          (required): {}
          by keyword: {}
          position 1: {}
      __getitems__:
        indices:
          (required): {}
          by keyword: {}
          position 1: {}
      __init__:
        cluster:
          by keyword: {}
        experiment:
          by keyword: {}
        key:
          by keyword: {}
        lease:
          by keyword: {}
        ref:
          (required): {}
          by keyword: {}
          position 1: {}
        transform:
          by keyword: {}
          position 2: {}
      __len__: {}
      close: {}
      ref: {}
      transform: {}
    IterableDataset:
      __init__:
        batch_size:
          by keyword: {}
          default 1: {}
        cluster:
          by keyword: {}
        even:
          by keyword: {}
        experiment:
          by keyword: {}
        key:
          by keyword: {}
        lease:
          by keyword: {}
        rank:
          by keyword: {}
        ref:
          (required): {}
          by keyword: {}
          position 1: {}
        seed:
          by keyword: {}
          default 0: {}
        shuffle:
          by keyword: {}
          default False: {}
        transform:
          by keyword: {}
          position 2: {}
        world_size:
          by keyword: {}
      __iter__: {}
      __len__: {}
      close: {}
      ref: {}
      set_epoch:
        epoch:
          (required): {}
          by keyword: {}
          position 1: {}
        start:
          by keyword: {}
          default 0: {}
          position 2: {}
      transform: {}
  warmset://:
    __init__:
      '**': {}
      cluster:
        by keyword: {}
      warm:
        by keyword: {}
        default True: {}
    cachable: {}
    cp_file:
      '*': {}
      '**': {}
      path:
        (required): {}
        by keyword: {}
        position 1: {}
    created:
      path:
        (required): {}
        by keyword: {}
        position 1: {}
    info:
      '**': {}
      path:
        (required): {}
        by keyword: {}
        position 1: {}
    ls:
      '**': {}
      detail:
        by keyword: {}
        default True: {}
        position 2: {}
      path:
        (required): {}
        by keyword: {}
        position 1: {}
    makedirs:
      '*': {}
      '**': {}
      path:
        (required): {}
        by keyword: {}
        position 1: {}
    mkdir:
      '*': {}
      '**': {}
      path:
        (required): {}
        by keyword: {}
        position 1: {}
    modified:
      path:
        (required): {}
        by keyword: {}
        position 1: {}
    protocol: {}
    rm_file:
      '*': {}
      '**': {}
      path:
        (required): {}
        by keyword: {}
        position 1: {}
    rmdir:
      '*': {}
      '**': {}
      path:
        (required): {}
        by keyword: {}
        position 1: {}
    ukey:
      path:
        (required): {}
        by keyword: {}
        position 1: {}
commands:
  warmset:
    --version:
      switch: {}
    audit:
      --action:
        takes a value: {}
      --json:
        switch: {}
      --limit:
        takes a value: {}
      --since:
        takes a value: {}
      --subject:
        takes a value: {}
      --team:
        takes a value: {}
      --user:
        takes a value: {}
      -n:
        takes a value: {}
    bind:
      --cluster:
        takes a value: {}
      --json:
        switch: {}
      argument 1:
        (required): {}
      argument 2:
        (required): {}
        repeatable: {}
    cache:
      add:
        --capacity:
          (required): {}
          takes a value: {}
        --cluster:
          (required): {}
          takes a value: {}
        --json:
          switch: {}
        --mount:
          takes a value: {}
        --nfs:
          takes a value: {}
        --root:
          (required): {}
          takes a value: {}
        --trusted:
          switch: {}
        --untrusted:
          switch: {}
        argument 1:
          (required): {}
      check:
        --json:
          switch: {}
        argument 1:
          (required): {}
      drain:
        --json:
          switch: {}
        --undo:
          switch: {}
        argument 1:
          (required): {}
      history:
        --json:
          switch: {}
        argument 1:
          (required): {}
      ls:
        --json:
          switch: {}
        --mounts:
          switch: {}
      prune:
        --dry-run:
          switch: {}
        --json:
          switch: {}
        argument 1:
          (required): {}
      quota:
        --json:
          switch: {}
        argument 1:
          (required): {}
        argument 2: {}
      rm:
        --force:
          switch: {}
        --json:
          switch: {}
        argument 1:
          (required): {}
      route:
        --folder:
          takes a value: {}
        --from:
          takes a value: {}
        --json:
          switch: {}
        --nodes:
          repeatable: {}
          takes a value: {}
        --remove:
          switch: {}
        argument 1:
          (required): {}
      set:
        --capacity:
          takes a value: {}
        --grace:
          takes a value: {}
        --high-watermark:
          takes a value: {}
        --json:
          switch: {}
        --last-copy:
          choice hold: {}
          choice keep: {}
          takes a value: {}
        --low-watermark:
          takes a value: {}
        --mount:
          takes a value: {}
        --nfs:
          takes a value: {}
        --stale-after:
          takes a value: {}
        --trusted:
          switch: {}
        --untrusted:
          switch: {}
        argument 1:
          (required): {}
    cancel:
      --cache:
        takes a value: {}
      --cluster:
        takes a value: {}
      --json:
        switch: {}
      argument 1:
        (required): {}
    card:
      --json:
        switch: {}
      --set:
        takes a value: {}
      argument 1:
        (required): {}
    cluster:
      add:
        --json:
          switch: {}
        argument 1:
          (required): {}
      ls:
        --json:
          switch: {}
    delete:
      --dataset:
        switch: {}
      --json:
        switch: {}
      argument 1:
        (required): {}
    diff:
      --all:
        switch: {}
      --json:
        switch: {}
      argument 1:
        (required): {}
      argument 2:
        (required): {}
    evict:
      --cache:
        takes a value: {}
      --cluster:
        takes a value: {}
      --force:
        switch: {}
      --json:
        switch: {}
      argument 1:
        (required): {}
    files:
      --json:
        switch: {}
      --long:
        switch: {}
      --prefix:
        takes a value: {}
      -l:
        switch: {}
      argument 1:
        (required): {}
    follows:
      --json:
        switch: {}
    grant:
      --cluster:
        takes a value: {}
      --json:
        switch: {}
      --nodes:
        repeatable: {}
        takes a value: {}
      --source:
        takes a value: {}
      argument 1:
        (required): {}
    import:
      --copy:
        switch: {}
      --exclude:
        repeatable: {}
        takes a value: {}
      --follow:
        takes a value: {}
      --include:
        repeatable: {}
        takes a value: {}
      --json:
        switch: {}
      --list:
        takes a value: {}
      --message:
        takes a value: {}
      --skip-invalid:
        switch: {}
      --tag:
        repeatable: {}
        takes a value: {}
      -m:
        takes a value: {}
      argument 1:
        (required): {}
      argument 2:
        (required): {}
        repeatable: {}
    k8s:
      hold:
        --cluster:
          takes a value: {}
        --data:
          repeatable: {}
          takes a value: {}
        --experiment:
          takes a value: {}
        --json:
          switch: {}
        --key:
          takes a value: {}
        --links:
          takes a value: {}
        --param:
          repeatable: {}
          takes a value: {}
      patch:
        --cluster:
          takes a value: {}
        --data:
          repeatable: {}
          takes a value: {}
        --experiment:
          takes a value: {}
        --image:
          (required): {}
          or WARMSET_IMAGE: {}
          takes a value: {}
        --json:
          switch: {}
        --key:
          takes a value: {}
        --links:
          takes a value: {}
        --param:
          repeatable: {}
          takes a value: {}
        --secret:
          takes a value: {}
        --url:
          takes a value: {}
        --wait:
          switch: {}
        argument 1:
          (required): {}
      volume:
        --cluster:
          takes a value: {}
        --json:
          switch: {}
        --namespace:
          takes a value: {}
        -n:
          takes a value: {}
        argument 1:
          (required): {}
    keep:
      --json:
        switch: {}
      argument 1:
        (required): {}
    lineage:
      --depth:
        takes a value: {}
      --json:
        switch: {}
      argument 1:
        (required): {}
    login:
      --cluster:
        takes a value: {}
      --json:
        switch: {}
      argument 1:
        (required): {}
    ls:
      --json:
        switch: {}
    mount:
      --cluster:
        takes a value: {}
      argument 1:
        (required): {}
      argument 2:
        (required): {}
    path:
      --cache:
        takes a value: {}
      --cluster:
        takes a value: {}
      --json:
        switch: {}
      argument 1:
        (required): {}
    pin:
      --cache:
        takes a value: {}
      --cluster:
        takes a value: {}
      --json:
        switch: {}
      --reason:
        takes a value: {}
      --until:
        takes a value: {}
      argument 1:
        (required): {}
    publish:
      --json:
        switch: {}
      argument 1:
        (required): {}
    push:
      --base:
        takes a value: {}
      --json:
        switch: {}
      --message:
        takes a value: {}
      --remove-from:
        takes a value: {}
      --skip-invalid:
        switch: {}
      --tag:
        repeatable: {}
        takes a value: {}
      -m:
        takes a value: {}
      argument 1:
        (required): {}
      argument 2:
        (required): {}
    replicate:
      --cluster:
        takes a value: {}
      --json:
        switch: {}
      --wait:
        switch: {}
      argument 1:
        (required): {}
      argument 2:
        (required): {}
    revoke:
      --cluster:
        takes a value: {}
      --json:
        switch: {}
      --source:
        takes a value: {}
      argument 1:
        (required): {}
    rule:
      add:
        --cluster:
          repeatable: {}
          takes a value: {}
        --json:
          switch: {}
        argument 1:
          (required): {}
      ls:
        --json:
          switch: {}
      rm:
        --cluster:
          repeatable: {}
          takes a value: {}
        --json:
          switch: {}
        argument 1:
          (required): {}
    run:
      --cluster:
        takes a value: {}
      --data:
        repeatable: {}
        takes a value: {}
      --experiment:
        takes a value: {}
      --key:
        takes a value: {}
      --lease:
        takes a value: {}
      --like:
        takes a value: {}
      --local:
        takes a value: {}
      --local-size:
        takes a value: {}
      --nodes:
        takes a value: {}
      --output:
        repeatable: {}
        takes a value: {}
      --param:
        repeatable: {}
        takes a value: {}
      --scratch:
        or WARMSET_SCRATCH: {}
        takes a value: {}
      --stream:
        switch: {}
      argument 1:
        (required): {}
        repeatable: {}
    runs:
      --json:
        switch: {}
      --limit:
        takes a value: {}
      -n:
        takes a value: {}
    sbatch:
      --cluster:
        takes a value: {}
      --data:
        repeatable: {}
        takes a value: {}
      --experiment:
        takes a value: {}
      --help:
        switch: {}
      --lease:
        takes a value: {}
      --like:
        takes a value: {}
      --param:
        repeatable: {}
        takes a value: {}
      --stage-with:
        or WARMSET_STAGE_WITH: {}
        takes a value: {}
      argument 1:
        (required): {}
        repeatable: {}
    share:
      --group:
        takes a value: {}
      --json:
        switch: {}
      --with:
        takes a value: {}
      argument 1:
        (required): {}
    source:
      add:
        --bandwidth:
          takes a value: {}
        --credentials:
          choice ambient: {}
          choice anonymous: {}
          choice env: {}
          takes a value: {}
        --endpoint:
          takes a value: {}
        --json:
          switch: {}
        --region:
          takes a value: {}
        --via:
          takes a value: {}
        argument 1:
          (required): {}
        argument 2:
          (required): {}
      ls:
        --json:
          switch: {}
      set:
        --bandwidth:
          takes a value: {}
        --cache:
          takes a value: {}
        --credentials:
          choice ambient: {}
          choice anonymous: {}
          choice env: {}
          takes a value: {}
        --endpoint:
          takes a value: {}
        --json:
          switch: {}
        --region:
          takes a value: {}
        --reset:
          switch: {}
        argument 1:
          (required): {}
      test:
        --cache:
          takes a value: {}
        --json:
          switch: {}
        argument 1:
          (required): {}
    status:
      --cache:
        takes a value: {}
      --cluster:
        takes a value: {}
      --json:
        switch: {}
    subset:
      --exclude:
        repeatable: {}
        takes a value: {}
      --exclude-from:
        takes a value: {}
      --files-from:
        takes a value: {}
      --include:
        repeatable: {}
        takes a value: {}
      --json:
        switch: {}
      --message:
        takes a value: {}
      --sample:
        takes a value: {}
      --seed:
        takes a value: {}
      --split:
        takes a value: {}
      --stratify:
        switch: {}
      --tag:
        repeatable: {}
        takes a value: {}
      -m:
        takes a value: {}
      argument 1:
        (required): {}
      argument 2:
        (required): {}
    sweep:
      --cluster:
        repeatable: {}
        takes a value: {}
      --data:
        repeatable: {}
        takes a value: {}
      --json:
        switch: {}
      --wait:
        switch: {}
      argument 1:
        (required): {}
      argument 2:
        repeatable: {}
    tag:
      --json:
        switch: {}
      argument 1:
        (required): {}
      argument 2:
        (required): {}
    team:
      add:
        --json:
          switch: {}
        argument 1:
          (required): {}
      ls:
        --json:
          switch: {}
      set:
        --group:
          takes a value: {}
        --json:
          switch: {}
        --sso-group:
          repeatable: {}
          takes a value: {}
        argument 1:
          (required): {}
    token:
      create:
        --expires:
          takes a value: {}
        --json:
          switch: {}
        --name:
          takes a value: {}
        --scope:
          choice admin: {}
          choice read: {}
          choice run: {}
          choice write: {}
          takes a value: {}
        --user:
          takes a value: {}
      ls:
        --json:
          switch: {}
      revoke:
        --json:
          switch: {}
        argument 1:
          (required): {}
    unfollow:
      --json:
        switch: {}
      argument 1:
        (required): {}
    unpin:
      --cache:
        takes a value: {}
      --cluster:
        takes a value: {}
      --json:
        switch: {}
      argument 1:
        (required): {}
    unshare:
      --json:
        switch: {}
      --with:
        takes a value: {}
      argument 1:
        (required): {}
    usage:
      --cache:
        takes a value: {}
      --dataset:
        takes a value: {}
      --json:
        switch: {}
      --since:
        takes a value: {}
      --team:
        takes a value: {}
    user:
      add:
        --json:
          switch: {}
        --role:
          choice member: {}
          choice owner: {}
          choice viewer: {}
          takes a value: {}
        --service:
          switch: {}
        --team:
          (required): {}
          takes a value: {}
        argument 1:
          (required): {}
      invite:
        --json:
          switch: {}
        argument 1:
          (required): {}
      ls:
        --json:
          switch: {}
      rm:
        --json:
          switch: {}
        --team:
          takes a value: {}
        argument 1:
          (required): {}
      set:
        --admin:
          switch: {}
        --json:
          switch: {}
        --no-admin:
          switch: {}
        argument 1:
          (required): {}
    verify:
      --cache:
        takes a value: {}
      --cluster:
        takes a value: {}
      --json:
        switch: {}
      --repair:
        switch: {}
      argument 1:
        (required): {}
    versions:
      --json:
        switch: {}
      argument 1:
        (required): {}
    warm:
      --cache:
        takes a value: {}
      --cluster:
        takes a value: {}
      --dry-run:
        switch: {}
      --json:
        switch: {}
      --wait:
        switch: {}
      argument 1:
        (required): {}
    webhook:
      add:
        --event:
          repeatable: {}
          takes a value: {}
        --json:
          switch: {}
        argument 1:
          (required): {}
        argument 2:
          (required): {}
      ls:
        --json:
          switch: {}
      rm:
        --json:
          switch: {}
        argument 1:
          (required): {}
    where:
      --json:
        switch: {}
      argument 1:
        (required): {}
        repeatable: {}
  warmset-server:
    --version:
      switch: {}
    backup:
      --home:
        takes a value: {}
      argument 1:
        (required): {}
    doctor:
      --home:
        takes a value: {}
      --json:
        switch: {}
      --timeout:
        takes a value: {}
    migrate:
      --home:
        takes a value: {}
    nfs:
      --cache:
        (required): {}
        takes a value: {}
      --home:
        takes a value: {}
      --host:
        takes a value: {}
      --nfs-port:
        takes a value: {}
      --port:
        takes a value: {}
      --public-name:
        takes a value: {}
    restore:
      --home:
        takes a value: {}
      argument 1:
        (required): {}
    rotate-key:
      --home:
        takes a value: {}
    scheduler:
      --alive-file:
        takes a value: {}
      --home:
        takes a value: {}
    setup:
      --bare:
        switch: {}
      --home:
        takes a value: {}
    sign-in-link:
      --home:
        takes a value: {}
      argument 1: {}
    site-env:
      --home:
        takes a value: {}
      --host:
        takes a value: {}
      argument 1:
        (required): {}
    up:
      --home:
        takes a value: {}
      --host:
        takes a value: {}
      --nfs-port:
        takes a value: {}
      --port:
        takes a value: {}
    web:
      --home:
        takes a value: {}
      --host:
        takes a value: {}
      --port:
        takes a value: {}
    worker:
      --alive-file:
        takes a value: {}
      --cache:
        repeatable: {}
        takes a value: {}
      --home:
        takes a value: {}
      --hub:
        switch: {}
metrics:
  warmset_cache_capacity_bytes:
    is a gauge: {}
    label cache: {}
  warmset_cache_check_age_seconds:
    is a gauge: {}
    label cache: {}
  warmset_cache_nearly_full:
    is a gauge: {}
    label cache: {}
  warmset_cache_space_bytes:
    is a gauge: {}
    label cache: {}
    label kind: {}
  warmset_cache_up:
    is a gauge: {}
    label cache: {}
  warmset_cache_used_bytes:
    is a gauge: {}
    label cache: {}
  warmset_damaged_placements:
    is a gauge: {}
    label cache: {}
  warmset_failed_jobs_last_hour:
    is a gauge: {}
    label kind: {}
  warmset_fetched_bytes_total:
    is a counter: {}
    label cache: {}
  warmset_hits_total:
    is a counter: {}
    label cache: {}
  warmset_last_copies:
    is a gauge: {}
    label cache: {}
  warmset_misses_total:
    is a counter: {}
    label cache: {}
  warmset_oldest_step_seconds:
    is a gauge: {}
    label queue: {}
  warmset_placements:
    is a gauge: {}
    label cache: {}
    label state: {}
  warmset_runs_running:
    is a gauge: {}
  warmset_saved_bytes_total:
    is a counter: {}
    label cache: {}
  warmset_scheduler_age_seconds:
    is a gauge: {}
  warmset_steps_running:
    is a gauge: {}
    label queue: {}
  warmset_steps_waiting:
    is a gauge: {}
    label queue: {}
printed JSON:
  cache add:
    capacity_bytes: {}
    checked_at: {}
    draining: {}
    external: {}
    grace_seconds: {}
    health: {}
    health_detail: {}
    high_watermark: {}
    last_copy: {}
    low_watermark: {}
    managed: {}
    mounts:
      '[]':
        cache_id: {}
        cluster: {}
        command: {}
        export: {}
        folder: {}
        fstab: {}
        nfs: {}
        options: {}
        server: {}
    name: {}
    reserved_bytes: {}
    sees_reads: {}
    stale_after_seconds: {}
    trusted: {}
    used_bytes: {}
  cache check:
    capacity_bytes: {}
    checked_at: {}
    draining: {}
    external: {}
    grace_seconds: {}
    health: {}
    health_detail: {}
    high_watermark: {}
    last_copy: {}
    low_watermark: {}
    managed: {}
    mounts:
      '[]':
        cache_id: {}
        cluster: {}
        command: {}
        export: {}
        folder: {}
        fstab: {}
        nfs: {}
        options: {}
        server: {}
    name: {}
    reserved_bytes: {}
    sees_reads: {}
    stale_after_seconds: {}
    trusted: {}
    used_bytes: {}
  cache drain:
    cache: {}
    evict:
      '[]': {}
    frees_bytes: {}
    keep:
      '[]': {}
  cache history:
    '[]':
      cause: {}
      created_at: {}
      freed_bytes: {}
      reason: {}
      ref: {}
  cache prune --dry-run:
    cache: {}
    evict:
      '[]': {}
    frees_bytes: {}
    keep:
      '[]':
        cause: {}
        frees_bytes: {}
        reason: {}
        ref: {}
  cache rm:
    name: {}
  delete:
    deleted:
      '[]': {}
  diff:
    added: {}
    changed: {}
    changes:
      '[]':
        kind: {}
        new_size: {}
        old_size: {}
        path: {}
    new: {}
    next: {}
    old: {}
    removed: {}
  evict:
    cache: {}
    ref: {}
    state: {}
  files:
    '[]':
      path: {}
      sha256: {}
      size: {}
  grant:
    clusters:
      '[]':
        cluster: {}
        nodes:
          '[]': {}
    group: {}
    name: {}
    sources:
      '[]': {}
    sso_groups:
      seers: {}
  import:
    bytes: {}
    created: {}
    digest: {}
    files: {}
    ref: {}
    skipped: {}
    skipped_paths:
      '[]': {}
    warning: {}
  keep:
    bytes: {}
    digest: {}
    files: {}
    ref: {}
  lineage:
    children:
      '[]': {}
    complete: {}
    edges:
      '[]':
        child: {}
        how: {}
        parent: {}
        run: {}
    hidden_parents: {}
    parents:
      '[]': {}
    ref: {}
    runs:
      '[]': {}
    versions:
      '[]':
        deleted: {}
        digest: {}
        level: {}
        origin: {}
        ref: {}
  path:
    bytes: {}
    cache: {}
    cluster: {}
    damaged: {}
    digest: {}
    error: {}
    fetched_bytes: {}
    files: {}
    hold: {}
    id: {}
    last_copy: {}
    last_used_at: {}
    mount:
      cache_id: {}
      cluster: {}
      command: {}
      export: {}
      folder: {}
      fstab: {}
      nfs: {}
      options: {}
      server: {}
    nfs_url: {}
    partial_path: {}
    path: {}
    pins:
      '[]': {}
    progress: {}
    ref: {}
    stale_at: {}
    state: {}
  push:
    bytes: {}
    created: {}
    digest: {}
    files: {}
    ref: {}
    sent_bytes: {}
    skipped: {}
    skipped_paths:
      '[]': {}
    warning: {}
  replicate:
    '[]':
      bytes: {}
      cache: {}
      cluster: {}
      damaged: {}
      digest: {}
      error: {}
      fetched_bytes: {}
      files: {}
      hold: {}
      id: {}
      last_copy: {}
      last_used_at: {}
      mount:
        cache_id: {}
        cluster: {}
        command: {}
        export: {}
        folder: {}
        fstab: {}
        nfs: {}
        options: {}
        server: {}
      nfs_url: {}
      partial_path: {}
      path: {}
      pins:
        '[]': {}
      progress: {}
      ref: {}
      stale_at: {}
      state: {}
  revoke:
    clusters:
      '[]': {}
    group: {}
    name: {}
    sources:
      '[]': {}
    sso_groups:
      seers: {}
  share:
    cautions:
      '[]': {}
    dataset: {}
    group: {}
    public: {}
    teams:
      '[]': {}
  source add:
    bandwidth_limit: {}
    caches:
      '[]': {}
    credentials: {}
    endpoint: {}
    name: {}
    region: {}
    url: {}
    via: {}
  source test:
    detail: {}
    source: {}
  status:
    '[]':
      bytes: {}
      cache: {}
      cluster: {}
      damaged: {}
      digest: {}
      error: {}
      fetched_bytes: {}
      files: {}
      hold: {}
      id: {}
      last_copy: {}
      last_used_at: {}
      mount:
        cache_id: {}
        cluster: {}
        command: {}
        export: {}
        folder: {}
        fstab: {}
        nfs: {}
        options: {}
        server: {}
      nfs_url: {}
      partial_path: {}
      path: {}
      pins:
        '[]': {}
      progress: {}
      ref: {}
      stale_at: {}
      state: {}
  subset:
    bytes: {}
    created: {}
    digest: {}
    files: {}
    ref: {}
    skipped: {}
    skipped_paths:
      '[]': {}
    warning: {}
  sweep:
    '[]':
      cluster: {}
      data:
        train:
          bytes: {}
          cache: {}
          cluster: {}
          damaged: {}
          digest: {}
          error: {}
          fetched_bytes: {}
          files: {}
          hold: {}
          id: {}
          last_copy: {}
          last_used_at: {}
          mount:
            cache_id: {}
            cluster: {}
            command: {}
            export: {}
            folder: {}
            fstab: {}
            nfs: {}
            options: {}
            server: {}
          nfs_url: {}
          partial_path: {}
          path: {}
          pins:
            '[]': {}
          progress: {}
          ref: {}
          stale_at: {}
          state: {}
      experiment: {}
  team add:
    clusters:
      '[]': {}
    group: {}
    name: {}
    sources:
      '[]': {}
    sso_groups: {}
  team set:
    clusters:
      '[]': {}
    group: {}
    name: {}
    sources:
      '[]': {}
    sso_groups:
      seers: {}
  token create:
    created_at: {}
    expires_at: {}
    id: {}
    last_used_at: {}
    name: {}
    scope: {}
    token: {}
    user: {}
  token revoke:
    id: {}
  unshare:
    cautions:
      '[]': {}
    dataset: {}
    group: {}
    public: {}
    teams:
      '[]': {}
  usage:
    '[]':
      cache: {}
      dataset: {}
      fetched_bytes: {}
      hits: {}
      hour: {}
      misses: {}
      saved_bytes: {}
      space_bytes: {}
      team: {}
  user add:
    invitation_url: {}
    user:
      is_admin: {}
      is_service: {}
      roles:
        vision: {}
      username: {}
  user rm:
    team: {}
    username: {}
  verify:
    advice: {}
    cache: {}
    complete: {}
    damaged:
      '[]': {}
    files: {}
    ref: {}
    repaired:
      '[]': {}
  warm:
    bytes: {}
    cache: {}
    cluster: {}
    damaged: {}
    digest: {}
    error: {}
    fetched_bytes: {}
    files: {}
    hold: {}
    id: {}
    last_copy: {}
    last_used_at: {}
    mount:
      cache_id: {}
      cluster: {}
      command: {}
      export: {}
      folder: {}
      fstab: {}
      nfs: {}
      options: {}
      server: {}
    nfs_url: {}
    partial_path: {}
    path: {}
    pins:
      '[]': {}
    progress: {}
    ref: {}
    stale_at: {}
    state: {}
  warm --dry-run:
    bytes: {}
    cache: {}
    evict:
      '[]': {}
    fetched_bytes: {}
    frees_bytes: {}
    keep:
      '[]': {}
    nfs_url: {}
    obstacle: {}
    path: {}
    ref: {}
    state: {}
    to_fetch_bytes: {}
    verdict: {}
  webhook add:
    events:
      '[]': {}
    host: {}
    last_error: {}
    name: {}
    secret: {}
  webhook rm:
    name: {}
  where:
    '[]':
      bytes: {}
      cached_bytes: {}
      cluster: {}
      free_bytes: {}
      missing_bytes: {}
      ready: {}
      usable: {}
      versions:
        '[]':
          bytes: {}
          cache: {}
          cached_bytes: {}
          estimated: {}
          ref: {}
          state: {}
routes:
  DELETE /api/v1/caches/{}/:
    query force: {}
    reply 204: {}
  DELETE /api/v1/caches/{}/routes/{}/:
    reply 200:
      application/json:
        job:
          created_at:
            is string: {}
          error:
            code:
              is string: {}
            detail:
              is string: {}
          finished_at:
            is string: {}
          id:
            is integer: {}
          kind:
            is string: {}
          progress:
            bytes_per_second:
              is number: {}
            done_bytes:
              is integer: {}
            done_files:
              is integer: {}
            fetched_bytes:
              is integer: {}
            seconds_left:
              is number: {}
            total_bytes:
              is integer: {}
            total_files:
              is integer: {}
            waiting_for:
              is string: {}
          result: {}
          state:
            is string: {}
            value done: {}
            value failed: {}
            value queued: {}
            value running: {}
          subject:
            is string: {}
  DELETE /api/v1/clusters/{}/grants/{}/:
    reply 200:
      application/json:
        job:
          created_at:
            is string: {}
          error:
            code:
              is string: {}
            detail:
              is string: {}
          finished_at:
            is string: {}
          id:
            is integer: {}
          kind:
            is string: {}
          progress:
            bytes_per_second:
              is number: {}
            done_bytes:
              is integer: {}
            done_files:
              is integer: {}
            fetched_bytes:
              is integer: {}
            seconds_left:
              is number: {}
            total_bytes:
              is integer: {}
            total_files:
              is integer: {}
            waiting_for:
              is string: {}
          result: {}
          state:
            is string: {}
            value done: {}
            value failed: {}
            value queued: {}
            value running: {}
          subject:
            is string: {}
        team:
          clusters:
            '[]':
              cluster:
                is string: {}
              nodes:
                '[]':
                  is string: {}
          group:
            is integer: {}
          name:
            is string: {}
          sources:
            '[]':
              is string: {}
          sso_groups:
            '{}':
              is string: {}
  DELETE /api/v1/sources/{}/caches/{}/:
    reply 200:
      application/json:
        bandwidth_limit:
          is integer: {}
        caches:
          '[]':
            cache:
              is string: {}
            credentials:
              is string: {}
            endpoint:
              is string: {}
            region:
              is string: {}
        credentials:
          is string: {}
        endpoint:
          is string: {}
        name:
          is string: {}
        region:
          is string: {}
        url:
          is string: {}
        via:
          is string: {}
  DELETE /api/v1/sources/{}/grants/{}/:
    reply 200:
      application/json:
        bandwidth_limit:
          is integer: {}
        caches:
          '[]':
            cache:
              is string: {}
            credentials:
              is string: {}
            endpoint:
              is string: {}
            region:
              is string: {}
        credentials:
          is string: {}
        endpoint:
          is string: {}
        name:
          is string: {}
        region:
          is string: {}
        url:
          is string: {}
        via:
          is string: {}
  DELETE /api/v1/teams/{}/members/{}/:
    reply 204: {}
  DELETE /api/v1/tokens/{}/:
    reply 204: {}
  DELETE /api/v1/users/{}/:
    reply 204: {}
  DELETE /api/v1/webhooks/{}/:
    reply 204: {}
  GET /api/v1/audit/:
    query action: {}
    query after: {}
    query limit: {}
    query since: {}
    query subject: {}
    query team: {}
    query user: {}
    reply 200:
      application/json:
        next:
          is integer: {}
        results:
          '[]':
            action:
              is string: {}
            address:
              is string: {}
            at:
              is string: {}
            details:
              '{}': {}
            id:
              is integer: {}
            subject:
              is string: {}
            team:
              is string: {}
            token:
              is integer: {}
            user:
              is string: {}
  GET /api/v1/audit/export/:
    query action: {}
    query since: {}
    query subject: {}
    query team: {}
    query user: {}
    reply 200:
      text/csv:
        is string: {}
  GET /api/v1/caches/:
    query after: {}
    query limit: {}
    reply 200:
      application/json:
        next:
          is integer: {}
        results:
          '[]':
            capacity_bytes:
              is integer: {}
            checked_at:
              is string: {}
            draining:
              is boolean: {}
            external:
              is boolean: {}
            grace_seconds:
              is integer: {}
            health:
              is string: {}
              value down: {}
              value ok: {}
              value unknown: {}
            health_detail:
              is string: {}
            high_watermark:
              is integer: {}
            last_copy:
              is string: {}
              value hold: {}
              value keep: {}
            low_watermark:
              is integer: {}
            managed:
              is boolean: {}
            mounts:
              '[]':
                cache_id:
                  is string: {}
                cluster:
                  is string: {}
                command:
                  is string: {}
                export:
                  is string: {}
                folder:
                  is string: {}
                fstab:
                  is string: {}
                nfs:
                  is string: {}
                options:
                  is string: {}
                server:
                  is string: {}
            name:
              is string: {}
            reserved_bytes:
              is integer: {}
            sees_reads:
              is boolean: {}
            stale_after_seconds:
              is integer: {}
            trusted:
              is boolean: {}
            used_bytes:
              is integer: {}
  GET /api/v1/caches/{}/:
    reply 200:
      application/json:
        capacity_bytes:
          is integer: {}
        checked_at:
          is string: {}
        draining:
          is boolean: {}
        external:
          is boolean: {}
        grace_seconds:
          is integer: {}
        health:
          is string: {}
          value down: {}
          value ok: {}
          value unknown: {}
        health_detail:
          is string: {}
        high_watermark:
          is integer: {}
        last_copy:
          is string: {}
          value hold: {}
          value keep: {}
        low_watermark:
          is integer: {}
        managed:
          is boolean: {}
        mounts:
          '[]':
            cache_id:
              is string: {}
            cluster:
              is string: {}
            command:
              is string: {}
            export:
              is string: {}
            folder:
              is string: {}
            fstab:
              is string: {}
            nfs:
              is string: {}
            options:
              is string: {}
            server:
              is string: {}
        name:
          is string: {}
        reserved_bytes:
          is integer: {}
        sees_reads:
          is boolean: {}
        stale_after_seconds:
          is integer: {}
        trusted:
          is boolean: {}
        used_bytes:
          is integer: {}
  GET /api/v1/caches/{}/evictions/:
    query after: {}
    query limit: {}
    reply 200:
      application/json:
        next:
          is integer: {}
        results:
          '[]':
            cause:
              is string: {}
            created_at:
              is string: {}
            freed_bytes:
              is integer: {}
            reason:
              is string: {}
            ref:
              is string: {}
  GET /api/v1/caches/{}/quotas/:
    query after: {}
    query limit: {}
    reply 200:
      application/json:
        next:
          is integer: {}
        results:
          '[]':
            bytes:
              is integer: {}
            team:
              is string: {}
  GET /api/v1/caches/{}/routes/:
    query after: {}
    query limit: {}
    reply 200:
      application/json:
        next:
          is integer: {}
        results:
          '[]':
            folder:
              is string: {}
            nodes:
              '[]':
                is string: {}
            peer:
              is string: {}
  GET /api/v1/caches/{}/space/:
    query since: {}
    reply 200:
      application/json:
        datasets:
          '[]':
            dataset:
              is string: {}
            own_bytes:
              is integer: {}
            shared_bytes:
              is integer: {}
        evictable_bytes:
          is integer: {}
        free_bytes:
          is integer: {}
        in_use_bytes:
          is integer: {}
        levels:
          '[]':
            at:
              is string: {}
            capacity_bytes:
              is integer: {}
            used_bytes:
              is integer: {}
        pinned_bytes:
          is integer: {}
        reserved_bytes:
          is integer: {}
  GET /api/v1/clusters/:
    query after: {}
    query limit: {}
    reply 200:
      application/json:
        next:
          is integer: {}
        results:
          '[]':
            name:
              is string: {}
  GET /api/v1/datasets/:
    query after: {}
    query cluster: {}
    query limit: {}
    query q: {}
    query sort:
      value files: {}
      value name: {}
      value size: {}
      value updated: {}
    query tag: {}
    query team: {}
    reply 200:
      application/json:
        next:
          is integer: {}
        results:
          '[]':
            bytes:
              is integer: {}
            files:
              is integer: {}
            latest:
              is string: {}
            name:
              is string: {}
            public:
              is boolean: {}
            updated_at:
              is string: {}
  GET /api/v1/datasets/card/:
    query dataset:
      (required): {}
    reply 200:
      application/json:
        revision:
          is integer: {}
        text:
          is string: {}
  GET /api/v1/datasets/share/:
    query dataset:
      (required): {}
    reply 200:
      application/json:
        cautions:
          '[]':
            is string: {}
        dataset:
          is string: {}
        group:
          is integer: {}
        job:
          created_at:
            is string: {}
          error:
            code:
              is string: {}
            detail:
              is string: {}
          finished_at:
            is string: {}
          id:
            is integer: {}
          kind:
            is string: {}
          progress:
            bytes_per_second:
              is number: {}
            done_bytes:
              is integer: {}
            done_files:
              is integer: {}
            fetched_bytes:
              is integer: {}
            seconds_left:
              is number: {}
            total_bytes:
              is integer: {}
            total_files:
              is integer: {}
            waiting_for:
              is string: {}
          result: {}
          state:
            is string: {}
            value done: {}
            value failed: {}
            value queued: {}
            value running: {}
          subject:
            is string: {}
        public:
          is boolean: {}
        teams:
          '[]':
            is string: {}
  GET /api/v1/datasets/users/:
    query after: {}
    query dataset:
      (required): {}
    query limit: {}
    reply 200:
      application/json:
        next:
          is integer: {}
        results:
          '[]':
            last_used_at:
              is string: {}
            newest:
              is integer: {}
            runs:
              is integer: {}
            username:
              is string: {}
  GET /api/v1/docs/: {}
  GET /api/v1/experiments/:
    query after: {}
    query limit: {}
    reply 200:
      application/json:
        next:
          is integer: {}
        results:
          '[]':
            cluster:
              is string: {}
            data:
              '{}':
                is string: {}
            name:
              is string: {}
  GET /api/v1/follows/:
    query after: {}
    query limit: {}
    reply 200:
      application/json:
        next:
          is integer: {}
        results:
          '[]':
            checked_at:
              is string: {}
            dataset:
              is string: {}
            due_at:
              is string: {}
            every_seconds:
              is integer: {}
            origin:
              is string: {}
            problem:
              is string: {}
            user:
              is string: {}
            version:
              is string: {}
  GET /api/v1/jobs/:
    query after: {}
    query kind: {}
    query limit: {}
    query state:
      value done: {}
      value failed: {}
      value queued: {}
      value running: {}
    reply 200:
      application/json:
        next:
          is integer: {}
        results:
          '[]':
            created_at:
              is string: {}
            error:
              code:
                is string: {}
              detail:
                is string: {}
            finished_at:
              is string: {}
            id:
              is integer: {}
            kind:
              is string: {}
            progress:
              bytes_per_second:
                is number: {}
              done_bytes:
                is integer: {}
              done_files:
                is integer: {}
              fetched_bytes:
                is integer: {}
              seconds_left:
                is number: {}
              total_bytes:
                is integer: {}
              total_files:
                is integer: {}
              waiting_for:
                is string: {}
            result: {}
            state:
              is string: {}
              value done: {}
              value failed: {}
              value queued: {}
              value running: {}
            subject:
              is string: {}
  GET /api/v1/jobs/{}/:
    reply 200:
      application/json:
        created_at:
          is string: {}
        error:
          code:
            is string: {}
          detail:
            is string: {}
        finished_at:
          is string: {}
        id:
          is integer: {}
        kind:
          is string: {}
        progress:
          bytes_per_second:
            is number: {}
          done_bytes:
            is integer: {}
          done_files:
            is integer: {}
          fetched_bytes:
            is integer: {}
          seconds_left:
            is number: {}
          total_bytes:
            is integer: {}
          total_files:
            is integer: {}
          waiting_for:
            is string: {}
        result: {}
        state:
          is string: {}
          value done: {}
          value failed: {}
          value queued: {}
          value running: {}
        subject:
          is string: {}
  GET /api/v1/me/:
    reply 200:
      application/json:
        is_admin:
          is boolean: {}
        is_service:
          is boolean: {}
        roles:
          '{}':
            is string: {}
        username:
          is string: {}
  GET /api/v1/placements/:
    query after: {}
    query cache: {}
    query cluster: {}
    query limit: {}
    reply 200:
      application/json:
        next:
          is integer: {}
        results:
          '[]':
            bytes:
              is integer: {}
            cache:
              is string: {}
            cluster:
              is string: {}
            damaged:
              is boolean: {}
            digest:
              is string: {}
            error:
              code:
                is string: {}
              detail:
                is string: {}
            fetched_bytes:
              is integer: {}
            files:
              is integer: {}
            hold:
              is string: {}
            id:
              is integer: {}
            last_copy:
              is boolean: {}
            last_used_at:
              is string: {}
            mount:
              cache_id:
                is string: {}
              cluster:
                is string: {}
              command:
                is string: {}
              export:
                is string: {}
              folder:
                is string: {}
              fstab:
                is string: {}
              nfs:
                is string: {}
              options:
                is string: {}
              server:
                is string: {}
            nfs_url:
              is string: {}
            partial_path:
              is string: {}
            path:
              is string: {}
            pins:
              '[]':
                reason:
                  is string: {}
                until:
                  is string: {}
                user:
                  is string: {}
            progress:
              bytes_per_second:
                is number: {}
              done_bytes:
                is integer: {}
              done_files:
                is integer: {}
              fetched_bytes:
                is integer: {}
              seconds_left:
                is number: {}
              total_bytes:
                is integer: {}
              total_files:
                is integer: {}
              waiting_for:
                is string: {}
            ref:
              is string: {}
            stale_at:
              is string: {}
            state:
              is string: {}
              value evicted: {}
              value evicting: {}
              value failed: {}
              value filling: {}
              value queued: {}
              value ready: {}
  GET /api/v1/placements/{}/:
    reply 200:
      application/json:
        bytes:
          is integer: {}
        cache:
          is string: {}
        cluster:
          is string: {}
        damaged:
          is boolean: {}
        digest:
          is string: {}
        error:
          code:
            is string: {}
          detail:
            is string: {}
        fetched_bytes:
          is integer: {}
        files:
          is integer: {}
        hold:
          is string: {}
        id:
          is integer: {}
        last_copy:
          is boolean: {}
        last_used_at:
          is string: {}
        mount:
          cache_id:
            is string: {}
          cluster:
            is string: {}
          command:
            is string: {}
          export:
            is string: {}
          folder:
            is string: {}
          fstab:
            is string: {}
          nfs:
            is string: {}
          options:
            is string: {}
          server:
            is string: {}
        nfs_url:
          is string: {}
        partial_path:
          is string: {}
        path:
          is string: {}
        pins:
          '[]':
            reason:
              is string: {}
            until:
              is string: {}
            user:
              is string: {}
        progress:
          bytes_per_second:
            is number: {}
          done_bytes:
            is integer: {}
          done_files:
            is integer: {}
          fetched_bytes:
            is integer: {}
          seconds_left:
            is number: {}
          total_bytes:
            is integer: {}
          total_files:
            is integer: {}
          waiting_for:
            is string: {}
        ref:
          is string: {}
        stale_at:
          is string: {}
        state:
          is string: {}
          value evicted: {}
          value evicting: {}
          value failed: {}
          value filling: {}
          value queued: {}
          value ready: {}
  GET /api/v1/rules/:
    query after: {}
    query limit: {}
    reply 200:
      application/json:
        next:
          is integer: {}
        results:
          '[]':
            cluster:
              is string: {}
            problem:
              is string: {}
            ref:
              is string: {}
            state:
              is string: {}
            user:
              is string: {}
            version:
              is string: {}
  GET /api/v1/runs/:
    query after: {}
    query dataset: {}
    query experiment: {}
    query limit: {}
    query state:
      value failed: {}
      value lost: {}
      value running: {}
      value succeeded: {}
    query user: {}
    reply 200:
      application/json:
        next:
          is integer: {}
        results:
          '[]':
            cluster:
              is string: {}
            command:
              '[]':
                is string: {}
            data:
              '{}':
                bytes:
                  is integer: {}
                cache:
                  is string: {}
                cluster:
                  is string: {}
                damaged:
                  is boolean: {}
                digest:
                  is string: {}
                error:
                  code:
                    is string: {}
                  detail:
                    is string: {}
                fetched_bytes:
                  is integer: {}
                files:
                  is integer: {}
                hit:
                  is boolean: {}
                hold:
                  is string: {}
                id:
                  is integer: {}
                last_copy:
                  is boolean: {}
                last_used_at:
                  is string: {}
                mount:
                  cache_id:
                    is string: {}
                  cluster:
                    is string: {}
                  command:
                    is string: {}
                  export:
                    is string: {}
                  folder:
                    is string: {}
                  fstab:
                    is string: {}
                  nfs:
                    is string: {}
                  options:
                    is string: {}
                  server:
                    is string: {}
                nfs_url:
                  is string: {}
                partial_path:
                  is string: {}
                path:
                  is string: {}
                pins:
                  '[]':
                    reason:
                      is string: {}
                    until:
                      is string: {}
                    user:
                      is string: {}
                progress:
                  bytes_per_second:
                    is number: {}
                  done_bytes:
                    is integer: {}
                  done_files:
                    is integer: {}
                  fetched_bytes:
                    is integer: {}
                  seconds_left:
                    is number: {}
                  total_bytes:
                    is integer: {}
                  total_files:
                    is integer: {}
                  waiting_for:
                    is string: {}
                ref:
                  is string: {}
                stale_at:
                  is string: {}
                state:
                  is string: {}
                  value evicted: {}
                  value evicting: {}
                  value failed: {}
                  value filling: {}
                  value queued: {}
                  value ready: {}
            exit_code:
              is integer: {}
            expected_nodes:
              is integer: {}
            experiment:
              is string: {}
            expires_at:
              is string: {}
            finished_at:
              is string: {}
            git_commit:
              is string: {}
            git_dirty:
              is boolean: {}
            hosts:
              '[]':
                is string: {}
            id:
              is integer: {}
            key:
              is string: {}
            lease_seconds:
              is integer: {}
            nodes:
              is integer: {}
            outputs:
              '{}':
                dataset:
                  is string: {}
                digest:
                  is string: {}
                error:
                  code:
                    is string: {}
                  detail:
                    is string: {}
                placement:
                  is integer: {}
                ref:
                  is string: {}
                state:
                  is string: {}
                  value dropped: {}
                  value failed: {}
                  value published: {}
                  value publishing: {}
                  value waiting: {}
            params:
              '{}':
                is string: {}
            started_at:
              is string: {}
            state:
              is string: {}
              value failed: {}
              value lost: {}
              value running: {}
              value succeeded: {}
            unfinished_nodes:
              is integer: {}
            user:
              is string: {}
            waited_seconds:
              is number: {}
  GET /api/v1/runs/{}/:
    reply 200:
      application/json:
        cluster:
          is string: {}
        command:
          '[]':
            is string: {}
        data:
          '{}':
            bytes:
              is integer: {}
            cache:
              is string: {}
            cluster:
              is string: {}
            damaged:
              is boolean: {}
            digest:
              is string: {}
            error:
              code:
                is string: {}
              detail:
                is string: {}
            fetched_bytes:
              is integer: {}
            files:
              is integer: {}
            hit:
              is boolean: {}
            hold:
              is string: {}
            id:
              is integer: {}
            last_copy:
              is boolean: {}
            last_used_at:
              is string: {}
            mount:
              cache_id:
                is string: {}
              cluster:
                is string: {}
              command:
                is string: {}
              export:
                is string: {}
              folder:
                is string: {}
              fstab:
                is string: {}
              nfs:
                is string: {}
              options:
                is string: {}
              server:
                is string: {}
            nfs_url:
              is string: {}
            partial_path:
              is string: {}
            path:
              is string: {}
            pins:
              '[]':
                reason:
                  is string: {}
                until:
                  is string: {}
                user:
                  is string: {}
            progress:
              bytes_per_second:
                is number: {}
              done_bytes:
                is integer: {}
              done_files:
                is integer: {}
              fetched_bytes:
                is integer: {}
              seconds_left:
                is number: {}
              total_bytes:
                is integer: {}
              total_files:
                is integer: {}
              waiting_for:
                is string: {}
            ref:
              is string: {}
            stale_at:
              is string: {}
            state:
              is string: {}
              value evicted: {}
              value evicting: {}
              value failed: {}
              value filling: {}
              value queued: {}
              value ready: {}
        exit_code:
          is integer: {}
        expected_nodes:
          is integer: {}
        experiment:
          is string: {}
        expires_at:
          is string: {}
        finished_at:
          is string: {}
        git_commit:
          is string: {}
        git_dirty:
          is boolean: {}
        hosts:
          '[]':
            is string: {}
        id:
          is integer: {}
        key:
          is string: {}
        lease_seconds:
          is integer: {}
        nodes:
          is integer: {}
        outputs:
          '{}':
            dataset:
              is string: {}
            digest:
              is string: {}
            error:
              code:
                is string: {}
              detail:
                is string: {}
            placement:
              is integer: {}
            ref:
              is string: {}
            state:
              is string: {}
              value dropped: {}
              value failed: {}
              value published: {}
              value publishing: {}
              value waiting: {}
        params:
          '{}':
            is string: {}
        started_at:
          is string: {}
        state:
          is string: {}
          value failed: {}
          value lost: {}
          value running: {}
          value succeeded: {}
        unfinished_nodes:
          is integer: {}
        user:
          is string: {}
        waited_seconds:
          is number: {}
  GET /api/v1/schema/: {}
  GET /api/v1/sources/:
    query after: {}
    query limit: {}
    reply 200:
      application/json:
        next:
          is integer: {}
        results:
          '[]':
            bandwidth_limit:
              is integer: {}
            caches:
              '[]':
                cache:
                  is string: {}
                credentials:
                  is string: {}
                endpoint:
                  is string: {}
                region:
                  is string: {}
            credentials:
              is string: {}
            endpoint:
              is string: {}
            name:
              is string: {}
            region:
              is string: {}
            url:
              is string: {}
            via:
              is string: {}
  GET /api/v1/teams/:
    query after: {}
    query limit: {}
    reply 200:
      application/json:
        next:
          is integer: {}
        results:
          '[]':
            clusters:
              '[]':
                cluster:
                  is string: {}
                nodes:
                  '[]':
                    is string: {}
            group:
              is integer: {}
            name:
              is string: {}
            sources:
              '[]':
                is string: {}
            sso_groups:
              '{}':
                is string: {}
  GET /api/v1/tokens/:
    query after: {}
    query limit: {}
    reply 200:
      application/json:
        next:
          is integer: {}
        results:
          '[]':
            created_at:
              is string: {}
            expires_at:
              is string: {}
            id:
              is integer: {}
            last_used_at:
              is string: {}
            name:
              is string: {}
            scope:
              is string: {}
              value admin: {}
              value read: {}
              value run: {}
              value write: {}
            user:
              is string: {}
  GET /api/v1/usage/:
    query after: {}
    query cache: {}
    query dataset: {}
    query limit: {}
    query since: {}
    query team: {}
    reply 200:
      application/json:
        next:
          is integer: {}
        results:
          '[]':
            cache:
              is string: {}
            dataset:
              is string: {}
            fetched_bytes:
              is integer: {}
            hits:
              is integer: {}
            hour:
              is string: {}
            misses:
              is integer: {}
            saved_bytes:
              is integer: {}
            space_bytes:
              is integer: {}
            team:
              is string: {}
  GET /api/v1/users/:
    query after: {}
    query limit: {}
    reply 200:
      application/json:
        next:
          is integer: {}
        results:
          '[]':
            is_admin:
              is boolean: {}
            is_service:
              is boolean: {}
            roles:
              '{}':
                is string: {}
            username:
              is string: {}
  GET /api/v1/versions/:
    query after: {}
    query dataset:
      (required): {}
    query limit: {}
    reply 200:
      application/json:
        next:
          is integer: {}
        results:
          '[]':
            bytes:
              is integer: {}
            created_at:
              is string: {}
            created_by:
              is string: {}
            digest:
              is string: {}
            files:
              is integer: {}
            message:
              is string: {}
            number:
              is integer: {}
            origin:
              is string: {}
            ref:
              is string: {}
            tags:
              '[]':
                is string: {}
  GET /api/v1/versions/diff/:
    query after: {}
    query kind:
      value added: {}
      value changed: {}
      value removed: {}
    query limit: {}
    query new:
      (required): {}
    query old:
      (required): {}
    reply 200:
      application/json:
        added:
          is integer: {}
        changed:
          is integer: {}
        changes:
          '[]':
            kind:
              is string: {}
              value added: {}
              value changed: {}
              value removed: {}
            new_size:
              is integer: {}
            old_size:
              is integer: {}
            path:
              is string: {}
        new:
          is string: {}
        next:
          is string: {}
        old:
          is string: {}
        removed:
          is integer: {}
  GET /api/v1/versions/files/:
    query after: {}
    query limit: {}
    query prefix: {}
    query ref:
      (required): {}
    reply 200:
      application/json:
        next:
          is string: {}
        ref:
          is string: {}
        results:
          '[]':
            path:
              is string: {}
            sha256:
              is string: {}
            size:
              is integer: {}
  GET /api/v1/versions/files/content/:
    query path:
      (required): {}
    query ref:
      (required): {}
    reply 200:
      application/octet-stream:
        is string: {}
  GET /api/v1/versions/files/picture/:
    query edge: {}
    query path:
      (required): {}
    query ref:
      (required): {}
    reply 200:
      image/gif:
        is string: {}
      image/jpeg:
        is string: {}
      image/png:
        is string: {}
      image/webp:
        is string: {}
  GET /api/v1/versions/files/preview/:
    query as_text: {}
    query delimiter:
      value bar: {}
      value comma: {}
      value semicolon: {}
      value tab: {}
    query encoding:
      value cp1250: {}
      value cp1251: {}
      value cp1252: {}
      value cp1253: {}
      value cp1254: {}
      value cp1255: {}
      value cp1256: {}
      value cp850: {}
      value cp932: {}
      value cp949: {}
      value cp950: {}
      value gb18030: {}
      value mac_roman: {}
      value utf-16-be: {}
      value utf-16-le: {}
      value utf-32-be: {}
      value utf-32-le: {}
      value utf-8: {}
    query header_line: {}
    query path:
      (required): {}
    query ref:
      (required): {}
    reply 200:
      application/json:
        columns:
          '[]':
            is string: {}
        delimiter:
          is string: {}
        encoding:
          is string: {}
        kind:
          is string: {}
        notes:
          '[]':
            is string: {}
        preamble:
          '[]':
            is string: {}
        rows:
          '[]':
            '[]':
              is string: {}
        text:
          is string: {}
        total_rows:
          is integer: {}
        types:
          '[]':
            is string: {}
        whole:
          is boolean: {}
  GET /api/v1/versions/folder/:
    query after: {}
    query folder: {}
    query limit: {}
    query ref:
      (required): {}
    reply 200:
      application/json:
        next:
          is string: {}
        ref:
          is string: {}
        results:
          '[]':
            files:
              is integer: {}
            name:
              is string: {}
            size:
              is integer: {}
  GET /api/v1/versions/index/:
    query page: {}
    query ref:
      (required): {}
    reply 200:
      application/octet-stream:
        is string: {}
  GET /api/v1/versions/lineage/:
    query depth: {}
    query ref:
      (required): {}
    reply 200:
      application/json:
        children:
          '[]':
            is string: {}
        complete:
          is boolean: {}
        edges:
          '[]':
            child:
              is string: {}
            how:
              is string: {}
              value base: {}
              value run: {}
              value subset: {}
            parent:
              is string: {}
            run:
              is integer: {}
        hidden_parents:
          is integer: {}
        parents:
          '[]':
            is string: {}
        ref:
          is string: {}
        runs:
          '[]':
            cluster:
              is string: {}
            command:
              '[]':
                is string: {}
            data:
              '{}':
                bytes:
                  is integer: {}
                cache:
                  is string: {}
                cluster:
                  is string: {}
                damaged:
                  is boolean: {}
                digest:
                  is string: {}
                error:
                  code:
                    is string: {}
                  detail:
                    is string: {}
                fetched_bytes:
                  is integer: {}
                files:
                  is integer: {}
                hit:
                  is boolean: {}
                hold:
                  is string: {}
                id:
                  is integer: {}
                last_copy:
                  is boolean: {}
                last_used_at:
                  is string: {}
                mount:
                  cache_id:
                    is string: {}
                  cluster:
                    is string: {}
                  command:
                    is string: {}
                  export:
                    is string: {}
                  folder:
                    is string: {}
                  fstab:
                    is string: {}
                  nfs:
                    is string: {}
                  options:
                    is string: {}
                  server:
                    is string: {}
                nfs_url:
                  is string: {}
                partial_path:
                  is string: {}
                path:
                  is string: {}
                pins:
                  '[]':
                    reason:
                      is string: {}
                    until:
                      is string: {}
                    user:
                      is string: {}
                progress:
                  bytes_per_second:
                    is number: {}
                  done_bytes:
                    is integer: {}
                  done_files:
                    is integer: {}
                  fetched_bytes:
                    is integer: {}
                  seconds_left:
                    is number: {}
                  total_bytes:
                    is integer: {}
                  total_files:
                    is integer: {}
                  waiting_for:
                    is string: {}
                ref:
                  is string: {}
                stale_at:
                  is string: {}
                state:
                  is string: {}
                  value evicted: {}
                  value evicting: {}
                  value failed: {}
                  value filling: {}
                  value queued: {}
                  value ready: {}
            exit_code:
              is integer: {}
            expected_nodes:
              is integer: {}
            experiment:
              is string: {}
            expires_at:
              is string: {}
            finished_at:
              is string: {}
            git_commit:
              is string: {}
            git_dirty:
              is boolean: {}
            hosts:
              '[]':
                is string: {}
            id:
              is integer: {}
            key:
              is string: {}
            lease_seconds:
              is integer: {}
            nodes:
              is integer: {}
            outputs:
              '{}':
                dataset:
                  is string: {}
                digest:
                  is string: {}
                error:
                  code:
                    is string: {}
                  detail:
                    is string: {}
                placement:
                  is integer: {}
                ref:
                  is string: {}
                state:
                  is string: {}
                  value dropped: {}
                  value failed: {}
                  value published: {}
                  value publishing: {}
                  value waiting: {}
            params:
              '{}':
                is string: {}
            started_at:
              is string: {}
            state:
              is string: {}
              value failed: {}
              value lost: {}
              value running: {}
              value succeeded: {}
            unfinished_nodes:
              is integer: {}
            user:
              is string: {}
            waited_seconds:
              is number: {}
        versions:
          '[]':
            deleted:
              is boolean: {}
            digest:
              is string: {}
            level:
              is integer: {}
            origin:
              is string: {}
            ref:
              is string: {}
  GET /api/v1/versions/reading/:
    query ref:
      (required): {}
    reply 200:
      application/json:
        bytes:
          is integer: {}
        created_at:
          is string: {}
        digest:
          is string: {}
        files:
          is integer: {}
        mounts:
          '[]':
            cache_id:
              is string: {}
            cluster:
              is string: {}
            command:
              is string: {}
            export:
              is string: {}
            folder:
              is string: {}
            fstab:
              is string: {}
            nfs:
              is string: {}
            options:
              is string: {}
            server:
              is string: {}
        page_rows:
          is integer: {}
        ref:
          is string: {}
  GET /api/v1/versions/resolve/:
    query ref:
      (required): {}
    reply 200:
      application/json:
        bytes:
          is integer: {}
        created_at:
          is string: {}
        created_by:
          is string: {}
        digest:
          is string: {}
        files:
          is integer: {}
        message:
          is string: {}
        number:
          is integer: {}
        origin:
          is string: {}
        ref:
          is string: {}
        tags:
          '[]':
            is string: {}
  GET /api/v1/versions/types/:
    query ref:
      (required): {}
    reply 200:
      application/json:
        ref:
          is string: {}
        types:
          '[]':
            bytes:
              is integer: {}
            files:
              is integer: {}
            name:
              is string: {}
  GET /api/v1/webhooks/:
    query after: {}
    query limit: {}
    reply 200:
      application/json:
        next:
          is integer: {}
        results:
          '[]':
            events:
              '[]':
                is string: {}
            host:
              is string: {}
            last_error:
              is string: {}
            name:
              is string: {}
  GET /healthz: {}
  GET /metrics: {}
  GET /readyz: {}
  PATCH /api/v1/caches/{}/:
    body capacity:
      is string: {}
    body draining:
      is boolean: {}
    body grace:
      is string: {}
    body high_watermark:
      is string: {}
    body last_copy:
      is string: {}
      value hold: {}
      value keep: {}
    body low_watermark:
      is string: {}
    body mount:
      is string: {}
    body nfs:
      is string: {}
    body stale_after:
      is string: {}
    body trusted:
      is boolean: {}
    reply 200:
      application/json:
        capacity_bytes:
          is integer: {}
        checked_at:
          is string: {}
        draining:
          is boolean: {}
        external:
          is boolean: {}
        grace_seconds:
          is integer: {}
        health:
          is string: {}
          value down: {}
          value ok: {}
          value unknown: {}
        health_detail:
          is string: {}
        high_watermark:
          is integer: {}
        last_copy:
          is string: {}
          value hold: {}
          value keep: {}
        low_watermark:
          is integer: {}
        managed:
          is boolean: {}
        mounts:
          '[]':
            cache_id:
              is string: {}
            cluster:
              is string: {}
            command:
              is string: {}
            export:
              is string: {}
            folder:
              is string: {}
            fstab:
              is string: {}
            nfs:
              is string: {}
            options:
              is string: {}
            server:
              is string: {}
        name:
          is string: {}
        reserved_bytes:
          is integer: {}
        sees_reads:
          is boolean: {}
        stale_after_seconds:
          is integer: {}
        trusted:
          is boolean: {}
        used_bytes:
          is integer: {}
  PATCH /api/v1/sources/{}/:
    body bandwidth:
      is string: {}
    body credentials:
      is string: {}
      value ambient: {}
      value anonymous: {}
      value env: {}
    body endpoint:
      is string: {}
    body keys:
      access_key_id:
        is string: {}
      account_key:
        is string: {}
      sas_token:
        is string: {}
      secret_access_key:
        is string: {}
      service_account:
        is string: {}
      session_token:
        is string: {}
      token:
        is string: {}
    body region:
      is string: {}
    reply 200:
      application/json:
        bandwidth_limit:
          is integer: {}
        caches:
          '[]':
            cache:
              is string: {}
            credentials:
              is string: {}
            endpoint:
              is string: {}
            region:
              is string: {}
        credentials:
          is string: {}
        endpoint:
          is string: {}
        name:
          is string: {}
        region:
          is string: {}
        url:
          is string: {}
        via:
          is string: {}
  PATCH /api/v1/sources/{}/caches/{}/:
    body credentials:
      is string: {}
      value ambient: {}
      value anonymous: {}
      value env: {}
    body endpoint:
      is string: {}
    body keys:
      access_key_id:
        is string: {}
      account_key:
        is string: {}
      sas_token:
        is string: {}
      secret_access_key:
        is string: {}
      service_account:
        is string: {}
      session_token:
        is string: {}
      token:
        is string: {}
    body region:
      is string: {}
    reply 200:
      application/json:
        bandwidth_limit:
          is integer: {}
        caches:
          '[]':
            cache:
              is string: {}
            credentials:
              is string: {}
            endpoint:
              is string: {}
            region:
              is string: {}
        credentials:
          is string: {}
        endpoint:
          is string: {}
        name:
          is string: {}
        region:
          is string: {}
        url:
          is string: {}
        via:
          is string: {}
  PATCH /api/v1/teams/{}/:
    body group:
      is string: {}
    body sso_groups:
      '{}':
        is string: {}
    reply 200:
      application/json:
        job:
          created_at:
            is string: {}
          error:
            code:
              is string: {}
            detail:
              is string: {}
          finished_at:
            is string: {}
          id:
            is integer: {}
          kind:
            is string: {}
          progress:
            bytes_per_second:
              is number: {}
            done_bytes:
              is integer: {}
            done_files:
              is integer: {}
            fetched_bytes:
              is integer: {}
            seconds_left:
              is number: {}
            total_bytes:
              is integer: {}
            total_files:
              is integer: {}
            waiting_for:
              is string: {}
          result: {}
          state:
            is string: {}
            value done: {}
            value failed: {}
            value queued: {}
            value running: {}
          subject:
            is string: {}
        team:
          clusters:
            '[]':
              cluster:
                is string: {}
              nodes:
                '[]':
                  is string: {}
          group:
            is integer: {}
          name:
            is string: {}
          sources:
            '[]':
              is string: {}
          sso_groups:
            '{}':
              is string: {}
  PATCH /api/v1/users/{}/:
    body is_admin:
      (required): {}
      is boolean: {}
    reply 200:
      application/json:
        is_admin:
          is boolean: {}
        is_service:
          is boolean: {}
        roles:
          '{}':
            is string: {}
        username:
          is string: {}
  POST /api/v1/caches/:
    body capacity:
      (required): {}
      is string: {}
    body cluster:
      (required): {}
      is string: {}
    body mount:
      is string: {}
    body name:
      (required): {}
      is string: {}
    body nfs:
      is string: {}
    body root:
      (required): {}
      is string: {}
    body trusted:
      is boolean: {}
    header Idempotency-Key: {}
    reply 201:
      application/json:
        cache:
          capacity_bytes:
            is integer: {}
          checked_at:
            is string: {}
          draining:
            is boolean: {}
          external:
            is boolean: {}
          grace_seconds:
            is integer: {}
          health:
            is string: {}
            value down: {}
            value ok: {}
            value unknown: {}
          health_detail:
            is string: {}
          high_watermark:
            is integer: {}
          last_copy:
            is string: {}
            value hold: {}
            value keep: {}
          low_watermark:
            is integer: {}
          managed:
            is boolean: {}
          mounts:
            '[]':
              cache_id:
                is string: {}
              cluster:
                is string: {}
              command:
                is string: {}
              export:
                is string: {}
              folder:
                is string: {}
              fstab:
                is string: {}
              nfs:
                is string: {}
              options:
                is string: {}
              server:
                is string: {}
          name:
            is string: {}
          reserved_bytes:
            is integer: {}
          sees_reads:
            is boolean: {}
          stale_after_seconds:
            is integer: {}
          trusted:
            is boolean: {}
          used_bytes:
            is integer: {}
        job:
          created_at:
            is string: {}
          error:
            code:
              is string: {}
            detail:
              is string: {}
          finished_at:
            is string: {}
          id:
            is integer: {}
          kind:
            is string: {}
          progress:
            bytes_per_second:
              is number: {}
            done_bytes:
              is integer: {}
            done_files:
              is integer: {}
            fetched_bytes:
              is integer: {}
            seconds_left:
              is number: {}
            total_bytes:
              is integer: {}
            total_files:
              is integer: {}
            waiting_for:
              is string: {}
          result: {}
          state:
            is string: {}
            value done: {}
            value failed: {}
            value queued: {}
            value running: {}
          subject:
            is string: {}
  POST /api/v1/caches/{}/check/:
    header Idempotency-Key: {}
    reply 202:
      application/json:
        created_at:
          is string: {}
        error:
          code:
            is string: {}
          detail:
            is string: {}
        finished_at:
          is string: {}
        id:
          is integer: {}
        kind:
          is string: {}
        progress:
          bytes_per_second:
            is number: {}
          done_bytes:
            is integer: {}
          done_files:
            is integer: {}
          fetched_bytes:
            is integer: {}
          seconds_left:
            is number: {}
          total_bytes:
            is integer: {}
          total_files:
            is integer: {}
          waiting_for:
            is string: {}
        result: {}
        state:
          is string: {}
          value done: {}
          value failed: {}
          value queued: {}
          value running: {}
        subject:
          is string: {}
  POST /api/v1/caches/{}/prune/:
    body dry_run:
      is boolean: {}
    body policy:
      capacity:
        is string: {}
      draining:
        is boolean: {}
      grace:
        is string: {}
      high_watermark:
        is string: {}
      last_copy:
        is string: {}
        value hold: {}
        value keep: {}
      low_watermark:
        is string: {}
      stale_after:
        is string: {}
    header Idempotency-Key: {}
    reply 202:
      application/json:
        created_at:
          is string: {}
        error:
          code:
            is string: {}
          detail:
            is string: {}
        finished_at:
          is string: {}
        id:
          is integer: {}
        kind:
          is string: {}
        progress:
          bytes_per_second:
            is number: {}
          done_bytes:
            is integer: {}
          done_files:
            is integer: {}
          fetched_bytes:
            is integer: {}
          seconds_left:
            is number: {}
          total_bytes:
            is integer: {}
          total_files:
            is integer: {}
          waiting_for:
            is string: {}
        result: {}
        state:
          is string: {}
          value done: {}
          value failed: {}
          value queued: {}
          value running: {}
        subject:
          is string: {}
  POST /api/v1/caches/{}/quotas/:
    body size:
      (required): {}
      is string: {}
    body team:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 204: {}
  POST /api/v1/clusters/:
    body name:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 201:
      application/json:
        name:
          is string: {}
  POST /api/v1/clusters/{}/grants/:
    body nodes:
      '[]':
        is string: {}
    body team:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        job:
          created_at:
            is string: {}
          error:
            code:
              is string: {}
            detail:
              is string: {}
          finished_at:
            is string: {}
          id:
            is integer: {}
          kind:
            is string: {}
          progress:
            bytes_per_second:
              is number: {}
            done_bytes:
              is integer: {}
            done_files:
              is integer: {}
            fetched_bytes:
              is integer: {}
            seconds_left:
              is number: {}
            total_bytes:
              is integer: {}
            total_files:
              is integer: {}
            waiting_for:
              is string: {}
          result: {}
          state:
            is string: {}
            value done: {}
            value failed: {}
            value queued: {}
            value running: {}
          subject:
            is string: {}
        team:
          clusters:
            '[]':
              cluster:
                is string: {}
              nodes:
                '[]':
                  is string: {}
          group:
            is integer: {}
          name:
            is string: {}
          sources:
            '[]':
              is string: {}
          sso_groups:
            '{}':
              is string: {}
  POST /api/v1/datasets/:
    body dataset:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 201:
      application/json:
        bytes:
          is integer: {}
        files:
          is integer: {}
        latest:
          is string: {}
        name:
          is string: {}
        public:
          is boolean: {}
        updated_at:
          is string: {}
  POST /api/v1/datasets/delete/:
    body dataset:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        deleted:
          '[]':
            is string: {}
  POST /api/v1/datasets/share/:
    body audience:
      (required): {}
      is string: {}
    body dataset:
      (required): {}
      is string: {}
    body group:
      is string: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        cautions:
          '[]':
            is string: {}
        dataset:
          is string: {}
        group:
          is integer: {}
        job:
          created_at:
            is string: {}
          error:
            code:
              is string: {}
            detail:
              is string: {}
          finished_at:
            is string: {}
          id:
            is integer: {}
          kind:
            is string: {}
          progress:
            bytes_per_second:
              is number: {}
            done_bytes:
              is integer: {}
            done_files:
              is integer: {}
            fetched_bytes:
              is integer: {}
            seconds_left:
              is number: {}
            total_bytes:
              is integer: {}
            total_files:
              is integer: {}
            waiting_for:
              is string: {}
          result: {}
          state:
            is string: {}
            value done: {}
            value failed: {}
            value queued: {}
            value running: {}
          subject:
            is string: {}
        public:
          is boolean: {}
        teams:
          '[]':
            is string: {}
  POST /api/v1/datasets/unshare/:
    body audience:
      is string: {}
    body dataset:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        cautions:
          '[]':
            is string: {}
        dataset:
          is string: {}
        group:
          is integer: {}
        job:
          created_at:
            is string: {}
          error:
            code:
              is string: {}
            detail:
              is string: {}
          finished_at:
            is string: {}
          id:
            is integer: {}
          kind:
            is string: {}
          progress:
            bytes_per_second:
              is number: {}
            done_bytes:
              is integer: {}
            done_files:
              is integer: {}
            fetched_bytes:
              is integer: {}
            seconds_left:
              is number: {}
            total_bytes:
              is integer: {}
            total_files:
              is integer: {}
            waiting_for:
              is string: {}
          result: {}
          state:
            is string: {}
            value done: {}
            value failed: {}
            value queued: {}
            value running: {}
          subject:
            is string: {}
        public:
          is boolean: {}
        teams:
          '[]':
            is string: {}
  POST /api/v1/experiments/:
    body cluster:
      is string: {}
    body data:
      (required): {}
      '{}':
        is string: {}
    body default_cluster:
      is string: {}
    body name:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        cluster:
          is string: {}
        data:
          '{}':
            is string: {}
        name:
          is string: {}
  POST /api/v1/experiments/clone/:
    body cluster:
      is string: {}
    body data:
      '{}':
        is string: {}
    body experiment:
      (required): {}
      is string: {}
    body name:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 201:
      application/json:
        cluster:
          is string: {}
        data:
          '{}':
            is string: {}
        name:
          is string: {}
  POST /api/v1/experiments/sweep/:
    body clusters:
      '[]':
        is string: {}
    body data:
      '{}':
        '[]':
          is string: {}
    body default_cluster:
      is string: {}
    body name:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        experiments:
          '[]':
            cluster:
              is string: {}
            data:
              '{}':
                bytes:
                  is integer: {}
                cache:
                  is string: {}
                cluster:
                  is string: {}
                damaged:
                  is boolean: {}
                digest:
                  is string: {}
                error:
                  code:
                    is string: {}
                  detail:
                    is string: {}
                fetched_bytes:
                  is integer: {}
                files:
                  is integer: {}
                hold:
                  is string: {}
                id:
                  is integer: {}
                last_copy:
                  is boolean: {}
                last_used_at:
                  is string: {}
                mount:
                  cache_id:
                    is string: {}
                  cluster:
                    is string: {}
                  command:
                    is string: {}
                  export:
                    is string: {}
                  folder:
                    is string: {}
                  fstab:
                    is string: {}
                  nfs:
                    is string: {}
                  options:
                    is string: {}
                  server:
                    is string: {}
                nfs_url:
                  is string: {}
                partial_path:
                  is string: {}
                path:
                  is string: {}
                pins:
                  '[]':
                    reason:
                      is string: {}
                    until:
                      is string: {}
                    user:
                      is string: {}
                progress:
                  bytes_per_second:
                    is number: {}
                  done_bytes:
                    is integer: {}
                  done_files:
                    is integer: {}
                  fetched_bytes:
                    is integer: {}
                  seconds_left:
                    is number: {}
                  total_bytes:
                    is integer: {}
                  total_files:
                    is integer: {}
                  waiting_for:
                    is string: {}
                ref:
                  is string: {}
                stale_at:
                  is string: {}
                state:
                  is string: {}
                  value evicted: {}
                  value evicting: {}
                  value failed: {}
                  value filling: {}
                  value queued: {}
                  value ready: {}
            experiment:
              is string: {}
  POST /api/v1/experiments/unbind/:
    body alias:
      (required): {}
      is string: {}
    body name:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        cluster:
          is string: {}
        data:
          '{}':
            is string: {}
        name:
          is string: {}
  POST /api/v1/follows/remove/:
    body dataset:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        dataset:
          is string: {}
  POST /api/v1/imports/:
    body copy:
      is boolean: {}
    body dataset:
      (required): {}
      is string: {}
    body exclude:
      '[]':
        is string: {}
    body follow:
      is string: {}
    body include:
      '[]':
        is string: {}
    body links:
      is string: {}
    body links_url:
      is string: {}
    body message:
      is string: {}
    body parts:
      '[]':
        folder:
          is string: {}
        url:
          (required): {}
          is string: {}
    body skip_invalid:
      is boolean: {}
    body tags:
      '[]':
        is string: {}
    body url:
      is string: {}
    header Idempotency-Key: {}
    reply 202:
      application/json:
        created_at:
          is string: {}
        error:
          code:
            is string: {}
          detail:
            is string: {}
        finished_at:
          is string: {}
        id:
          is integer: {}
        kind:
          is string: {}
        progress:
          bytes_per_second:
            is number: {}
          done_bytes:
            is integer: {}
          done_files:
            is integer: {}
          fetched_bytes:
            is integer: {}
          seconds_left:
            is number: {}
          total_bytes:
            is integer: {}
          total_files:
            is integer: {}
          waiting_for:
            is string: {}
        result: {}
        state:
          is string: {}
          value done: {}
          value failed: {}
          value queued: {}
          value running: {}
        subject:
          is string: {}
  POST /api/v1/placements/:
    body cache:
      is string: {}
    body cluster:
      is string: {}
    body ref:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        bytes:
          is integer: {}
        cache:
          is string: {}
        cluster:
          is string: {}
        damaged:
          is boolean: {}
        digest:
          is string: {}
        error:
          code:
            is string: {}
          detail:
            is string: {}
        fetched_bytes:
          is integer: {}
        files:
          is integer: {}
        hold:
          is string: {}
        id:
          is integer: {}
        last_copy:
          is boolean: {}
        last_used_at:
          is string: {}
        mount:
          cache_id:
            is string: {}
          cluster:
            is string: {}
          command:
            is string: {}
          export:
            is string: {}
          folder:
            is string: {}
          fstab:
            is string: {}
          nfs:
            is string: {}
          options:
            is string: {}
          server:
            is string: {}
        nfs_url:
          is string: {}
        partial_path:
          is string: {}
        path:
          is string: {}
        pins:
          '[]':
            reason:
              is string: {}
            until:
              is string: {}
            user:
              is string: {}
        progress:
          bytes_per_second:
            is number: {}
          done_bytes:
            is integer: {}
          done_files:
            is integer: {}
          fetched_bytes:
            is integer: {}
          seconds_left:
            is number: {}
          total_bytes:
            is integer: {}
          total_files:
            is integer: {}
          waiting_for:
            is string: {}
        ref:
          is string: {}
        stale_at:
          is string: {}
        state:
          is string: {}
          value evicted: {}
          value evicting: {}
          value failed: {}
          value filling: {}
          value queued: {}
          value ready: {}
  POST /api/v1/placements/cancel/:
    body cache:
      is string: {}
    body cluster:
      is string: {}
    body ref:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        bytes:
          is integer: {}
        cache:
          is string: {}
        cluster:
          is string: {}
        damaged:
          is boolean: {}
        digest:
          is string: {}
        error:
          code:
            is string: {}
          detail:
            is string: {}
        fetched_bytes:
          is integer: {}
        files:
          is integer: {}
        hold:
          is string: {}
        id:
          is integer: {}
        last_copy:
          is boolean: {}
        last_used_at:
          is string: {}
        mount:
          cache_id:
            is string: {}
          cluster:
            is string: {}
          command:
            is string: {}
          export:
            is string: {}
          folder:
            is string: {}
          fstab:
            is string: {}
          nfs:
            is string: {}
          options:
            is string: {}
          server:
            is string: {}
        nfs_url:
          is string: {}
        partial_path:
          is string: {}
        path:
          is string: {}
        pins:
          '[]':
            reason:
              is string: {}
            until:
              is string: {}
            user:
              is string: {}
        progress:
          bytes_per_second:
            is number: {}
          done_bytes:
            is integer: {}
          done_files:
            is integer: {}
          fetched_bytes:
            is integer: {}
          seconds_left:
            is number: {}
          total_bytes:
            is integer: {}
          total_files:
            is integer: {}
          waiting_for:
            is string: {}
        ref:
          is string: {}
        stale_at:
          is string: {}
        state:
          is string: {}
          value evicted: {}
          value evicting: {}
          value failed: {}
          value filling: {}
          value queued: {}
          value ready: {}
  POST /api/v1/placements/evict/:
    body cache:
      is string: {}
    body cluster:
      is string: {}
    body force:
      is boolean: {}
    body ref:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 202:
      application/json:
        created_at:
          is string: {}
        error:
          code:
            is string: {}
          detail:
            is string: {}
        finished_at:
          is string: {}
        id:
          is integer: {}
        kind:
          is string: {}
        progress:
          bytes_per_second:
            is number: {}
          done_bytes:
            is integer: {}
          done_files:
            is integer: {}
          fetched_bytes:
            is integer: {}
          seconds_left:
            is number: {}
          total_bytes:
            is integer: {}
          total_files:
            is integer: {}
          waiting_for:
            is string: {}
        result: {}
        state:
          is string: {}
          value done: {}
          value failed: {}
          value queued: {}
          value running: {}
        subject:
          is string: {}
  POST /api/v1/placements/path/:
    body cache:
      is string: {}
    body cluster:
      is string: {}
    body ref:
      (required): {}
      is string: {}
    reply 200:
      application/json:
        bytes:
          is integer: {}
        cache:
          is string: {}
        cluster:
          is string: {}
        damaged:
          is boolean: {}
        digest:
          is string: {}
        error:
          code:
            is string: {}
          detail:
            is string: {}
        fetched_bytes:
          is integer: {}
        files:
          is integer: {}
        hold:
          is string: {}
        id:
          is integer: {}
        last_copy:
          is boolean: {}
        last_used_at:
          is string: {}
        mount:
          cache_id:
            is string: {}
          cluster:
            is string: {}
          command:
            is string: {}
          export:
            is string: {}
          folder:
            is string: {}
          fstab:
            is string: {}
          nfs:
            is string: {}
          options:
            is string: {}
          server:
            is string: {}
        nfs_url:
          is string: {}
        partial_path:
          is string: {}
        path:
          is string: {}
        pins:
          '[]':
            reason:
              is string: {}
            until:
              is string: {}
            user:
              is string: {}
        progress:
          bytes_per_second:
            is number: {}
          done_bytes:
            is integer: {}
          done_files:
            is integer: {}
          fetched_bytes:
            is integer: {}
          seconds_left:
            is number: {}
          total_bytes:
            is integer: {}
          total_files:
            is integer: {}
          waiting_for:
            is string: {}
        ref:
          is string: {}
        stale_at:
          is string: {}
        state:
          is string: {}
          value evicted: {}
          value evicting: {}
          value failed: {}
          value filling: {}
          value queued: {}
          value ready: {}
  POST /api/v1/placements/pin/:
    body cache:
      is string: {}
    body cluster:
      is string: {}
    body reason:
      is string: {}
    body ref:
      (required): {}
      is string: {}
    body until:
      is string: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        bytes:
          is integer: {}
        cache:
          is string: {}
        cluster:
          is string: {}
        damaged:
          is boolean: {}
        digest:
          is string: {}
        error:
          code:
            is string: {}
          detail:
            is string: {}
        fetched_bytes:
          is integer: {}
        files:
          is integer: {}
        hold:
          is string: {}
        id:
          is integer: {}
        last_copy:
          is boolean: {}
        last_used_at:
          is string: {}
        mount:
          cache_id:
            is string: {}
          cluster:
            is string: {}
          command:
            is string: {}
          export:
            is string: {}
          folder:
            is string: {}
          fstab:
            is string: {}
          nfs:
            is string: {}
          options:
            is string: {}
          server:
            is string: {}
        nfs_url:
          is string: {}
        partial_path:
          is string: {}
        path:
          is string: {}
        pins:
          '[]':
            reason:
              is string: {}
            until:
              is string: {}
            user:
              is string: {}
        progress:
          bytes_per_second:
            is number: {}
          done_bytes:
            is integer: {}
          done_files:
            is integer: {}
          fetched_bytes:
            is integer: {}
          seconds_left:
            is number: {}
          total_bytes:
            is integer: {}
          total_files:
            is integer: {}
          waiting_for:
            is string: {}
        ref:
          is string: {}
        stale_at:
          is string: {}
        state:
          is string: {}
          value evicted: {}
          value evicting: {}
          value failed: {}
          value filling: {}
          value queued: {}
          value ready: {}
  POST /api/v1/placements/preview/:
    body cache:
      is string: {}
    body cluster:
      is string: {}
    body ref:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 202:
      application/json:
        created_at:
          is string: {}
        error:
          code:
            is string: {}
          detail:
            is string: {}
        finished_at:
          is string: {}
        id:
          is integer: {}
        kind:
          is string: {}
        progress:
          bytes_per_second:
            is number: {}
          done_bytes:
            is integer: {}
          done_files:
            is integer: {}
          fetched_bytes:
            is integer: {}
          seconds_left:
            is number: {}
          total_bytes:
            is integer: {}
          total_files:
            is integer: {}
          waiting_for:
            is string: {}
        result: {}
        state:
          is string: {}
          value done: {}
          value failed: {}
          value queued: {}
          value running: {}
        subject:
          is string: {}
  POST /api/v1/placements/replicas/:
    body cluster:
      is string: {}
    body copies:
      (required): {}
      is integer: {}
    body ref:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        placements:
          '[]':
            bytes:
              is integer: {}
            cache:
              is string: {}
            cluster:
              is string: {}
            damaged:
              is boolean: {}
            digest:
              is string: {}
            error:
              code:
                is string: {}
              detail:
                is string: {}
            fetched_bytes:
              is integer: {}
            files:
              is integer: {}
            hold:
              is string: {}
            id:
              is integer: {}
            last_copy:
              is boolean: {}
            last_used_at:
              is string: {}
            mount:
              cache_id:
                is string: {}
              cluster:
                is string: {}
              command:
                is string: {}
              export:
                is string: {}
              folder:
                is string: {}
              fstab:
                is string: {}
              nfs:
                is string: {}
              options:
                is string: {}
              server:
                is string: {}
            nfs_url:
              is string: {}
            partial_path:
              is string: {}
            path:
              is string: {}
            pins:
              '[]':
                reason:
                  is string: {}
                until:
                  is string: {}
                user:
                  is string: {}
            progress:
              bytes_per_second:
                is number: {}
              done_bytes:
                is integer: {}
              done_files:
                is integer: {}
              fetched_bytes:
                is integer: {}
              seconds_left:
                is number: {}
              total_bytes:
                is integer: {}
              total_files:
                is integer: {}
              waiting_for:
                is string: {}
            ref:
              is string: {}
            stale_at:
              is string: {}
            state:
              is string: {}
              value evicted: {}
              value evicting: {}
              value failed: {}
              value filling: {}
              value queued: {}
              value ready: {}
  POST /api/v1/placements/unpin/:
    body cache:
      is string: {}
    body cluster:
      is string: {}
    body ref:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        bytes:
          is integer: {}
        cache:
          is string: {}
        cluster:
          is string: {}
        damaged:
          is boolean: {}
        digest:
          is string: {}
        error:
          code:
            is string: {}
          detail:
            is string: {}
        fetched_bytes:
          is integer: {}
        files:
          is integer: {}
        hold:
          is string: {}
        id:
          is integer: {}
        last_copy:
          is boolean: {}
        last_used_at:
          is string: {}
        mount:
          cache_id:
            is string: {}
          cluster:
            is string: {}
          command:
            is string: {}
          export:
            is string: {}
          folder:
            is string: {}
          fstab:
            is string: {}
          nfs:
            is string: {}
          options:
            is string: {}
          server:
            is string: {}
        nfs_url:
          is string: {}
        partial_path:
          is string: {}
        path:
          is string: {}
        pins:
          '[]':
            reason:
              is string: {}
            until:
              is string: {}
            user:
              is string: {}
        progress:
          bytes_per_second:
            is number: {}
          done_bytes:
            is integer: {}
          done_files:
            is integer: {}
          fetched_bytes:
            is integer: {}
          seconds_left:
            is number: {}
          total_bytes:
            is integer: {}
          total_files:
            is integer: {}
          waiting_for:
            is string: {}
        ref:
          is string: {}
        stale_at:
          is string: {}
        state:
          is string: {}
          value evicted: {}
          value evicting: {}
          value failed: {}
          value filling: {}
          value queued: {}
          value ready: {}
  POST /api/v1/placements/verify/:
    body cache:
      is string: {}
    body cluster:
      is string: {}
    body ref:
      (required): {}
      is string: {}
    body repair:
      is boolean: {}
    header Idempotency-Key: {}
    reply 202:
      application/json:
        created_at:
          is string: {}
        error:
          code:
            is string: {}
          detail:
            is string: {}
        finished_at:
          is string: {}
        id:
          is integer: {}
        kind:
          is string: {}
        progress:
          bytes_per_second:
            is number: {}
          done_bytes:
            is integer: {}
          done_files:
            is integer: {}
          fetched_bytes:
            is integer: {}
          seconds_left:
            is number: {}
          total_bytes:
            is integer: {}
          total_files:
            is integer: {}
          waiting_for:
            is string: {}
        result: {}
        state:
          is string: {}
          value done: {}
          value failed: {}
          value queued: {}
          value running: {}
        subject:
          is string: {}
  POST /api/v1/placements/where/:
    body refs:
      (required): {}
      '[]':
        is string: {}
    reply 200:
      application/json:
        clusters:
          '[]':
            bytes:
              is integer: {}
            cached_bytes:
              is integer: {}
            cluster:
              is string: {}
            free_bytes:
              is integer: {}
            missing_bytes:
              is integer: {}
            ready:
              is boolean: {}
            usable:
              is boolean: {}
            versions:
              '[]':
                bytes:
                  is integer: {}
                cache:
                  is string: {}
                cached_bytes:
                  is integer: {}
                estimated:
                  is boolean: {}
                ref:
                  is string: {}
                state:
                  is string: {}
                  value None: {}
                  value evicted: {}
                  value evicting: {}
                  value failed: {}
                  value filling: {}
                  value queued: {}
                  value ready: {}
  POST /api/v1/pushes/:
    body base:
      is string: {}
    body dataset:
      (required): {}
      is string: {}
    body message:
      is string: {}
    body skip_invalid:
      is boolean: {}
    body tags:
      '[]':
        is string: {}
    header Idempotency-Key: {}
    reply 201:
      application/json:
        id:
          is integer: {}
        part_bytes:
          is integer: {}
  POST /api/v1/pushes/{}/commit/:
    body pages:
      (required): {}
      is integer: {}
    body subset:
      exclude:
        '[]':
          is string: {}
      include:
        '[]':
          is string: {}
      sample:
        is string: {}
      seed:
        is integer: {}
      split:
        is string: {}
      stratify:
        is boolean: {}
    header Idempotency-Key: {}
    reply 202:
      application/json:
        created_at:
          is string: {}
        error:
          code:
            is string: {}
          detail:
            is string: {}
        finished_at:
          is string: {}
        id:
          is integer: {}
        kind:
          is string: {}
        progress:
          bytes_per_second:
            is number: {}
          done_bytes:
            is integer: {}
          done_files:
            is integer: {}
          fetched_bytes:
            is integer: {}
          seconds_left:
            is number: {}
          total_bytes:
            is integer: {}
          total_files:
            is integer: {}
          waiting_for:
            is string: {}
        result: {}
        state:
          is string: {}
          value done: {}
          value failed: {}
          value queued: {}
          value running: {}
        subject:
          is string: {}
  POST /api/v1/pushes/{}/contents/:
    body is string: {}
    reply 204: {}
  POST /api/v1/rules/:
    body clusters:
      '[]':
        is string: {}
    body ref:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        rules:
          '[]':
            cluster:
              is string: {}
            problem:
              is string: {}
            ref:
              is string: {}
            state:
              is string: {}
            user:
              is string: {}
            version:
              is string: {}
  POST /api/v1/rules/remove/:
    body clusters:
      '[]':
        is string: {}
    body ref:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        clusters:
          '[]':
            is string: {}
  POST /api/v1/runs/:
    body cluster:
      is string: {}
    body command:
      '[]':
        is string: {}
    body data:
      '{}':
        is string: {}
    body default_cluster:
      is string: {}
    body experiment:
      is string: {}
    body git_commit:
      is string: {}
    body git_dirty:
      is boolean: {}
    body host:
      is string: {}
    body key:
      is string: {}
    body late:
      is boolean: {}
    body lease:
      is string: {}
    body like:
      is integer: {}
    body nodes:
      is integer: {}
    body outputs:
      '{}':
        is string: {}
    body params:
      '{}':
        is string: {}
    body within:
      is integer: {}
    header Idempotency-Key: {}
    reply 201:
      application/json:
        aliases:
          '{}':
            is string: {}
        cluster:
          is string: {}
        command:
          '[]':
            is string: {}
        data:
          '{}':
            bytes:
              is integer: {}
            cache:
              is string: {}
            cluster:
              is string: {}
            damaged:
              is boolean: {}
            digest:
              is string: {}
            error:
              code:
                is string: {}
              detail:
                is string: {}
            fetched_bytes:
              is integer: {}
            files:
              is integer: {}
            hit:
              is boolean: {}
            hold:
              is string: {}
            id:
              is integer: {}
            last_copy:
              is boolean: {}
            last_used_at:
              is string: {}
            mount:
              cache_id:
                is string: {}
              cluster:
                is string: {}
              command:
                is string: {}
              export:
                is string: {}
              folder:
                is string: {}
              fstab:
                is string: {}
              nfs:
                is string: {}
              options:
                is string: {}
              server:
                is string: {}
            nfs_url:
              is string: {}
            partial_path:
              is string: {}
            path:
              is string: {}
            pins:
              '[]':
                reason:
                  is string: {}
                until:
                  is string: {}
                user:
                  is string: {}
            progress:
              bytes_per_second:
                is number: {}
              done_bytes:
                is integer: {}
              done_files:
                is integer: {}
              fetched_bytes:
                is integer: {}
              seconds_left:
                is number: {}
              total_bytes:
                is integer: {}
              total_files:
                is integer: {}
              waiting_for:
                is string: {}
            ref:
              is string: {}
            stale_at:
              is string: {}
            state:
              is string: {}
              value evicted: {}
              value evicting: {}
              value failed: {}
              value filling: {}
              value queued: {}
              value ready: {}
        exit_code:
          is integer: {}
        expected_nodes:
          is integer: {}
        experiment:
          is string: {}
        expires_at:
          is string: {}
        finished_at:
          is string: {}
        git_commit:
          is string: {}
        git_dirty:
          is boolean: {}
        hosts:
          '[]':
            is string: {}
        id:
          is integer: {}
        key:
          is string: {}
        lease_seconds:
          is integer: {}
        node:
          is integer: {}
        nodes:
          is integer: {}
        outputs:
          '{}':
            dataset:
              is string: {}
            digest:
              is string: {}
            error:
              code:
                is string: {}
              detail:
                is string: {}
            placement:
              is integer: {}
            ref:
              is string: {}
            state:
              is string: {}
              value dropped: {}
              value failed: {}
              value published: {}
              value publishing: {}
              value waiting: {}
        params:
          '{}':
            is string: {}
        started_at:
          is string: {}
        state:
          is string: {}
          value failed: {}
          value lost: {}
          value running: {}
          value succeeded: {}
        unfinished_nodes:
          is integer: {}
        user:
          is string: {}
        waited_seconds:
          is number: {}
  POST /api/v1/runs/{}/finish/:
    body exit_code:
      is integer: {}
    body node:
      is integer: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        cluster:
          is string: {}
        command:
          '[]':
            is string: {}
        data:
          '{}':
            bytes:
              is integer: {}
            cache:
              is string: {}
            cluster:
              is string: {}
            damaged:
              is boolean: {}
            digest:
              is string: {}
            error:
              code:
                is string: {}
              detail:
                is string: {}
            fetched_bytes:
              is integer: {}
            files:
              is integer: {}
            hit:
              is boolean: {}
            hold:
              is string: {}
            id:
              is integer: {}
            last_copy:
              is boolean: {}
            last_used_at:
              is string: {}
            mount:
              cache_id:
                is string: {}
              cluster:
                is string: {}
              command:
                is string: {}
              export:
                is string: {}
              folder:
                is string: {}
              fstab:
                is string: {}
              nfs:
                is string: {}
              options:
                is string: {}
              server:
                is string: {}
            nfs_url:
              is string: {}
            partial_path:
              is string: {}
            path:
              is string: {}
            pins:
              '[]':
                reason:
                  is string: {}
                until:
                  is string: {}
                user:
                  is string: {}
            progress:
              bytes_per_second:
                is number: {}
              done_bytes:
                is integer: {}
              done_files:
                is integer: {}
              fetched_bytes:
                is integer: {}
              seconds_left:
                is number: {}
              total_bytes:
                is integer: {}
              total_files:
                is integer: {}
              waiting_for:
                is string: {}
            ref:
              is string: {}
            stale_at:
              is string: {}
            state:
              is string: {}
              value evicted: {}
              value evicting: {}
              value failed: {}
              value filling: {}
              value queued: {}
              value ready: {}
        exit_code:
          is integer: {}
        expected_nodes:
          is integer: {}
        experiment:
          is string: {}
        expires_at:
          is string: {}
        finished_at:
          is string: {}
        git_commit:
          is string: {}
        git_dirty:
          is boolean: {}
        hosts:
          '[]':
            is string: {}
        id:
          is integer: {}
        key:
          is string: {}
        lease_seconds:
          is integer: {}
        nodes:
          is integer: {}
        outputs:
          '{}':
            dataset:
              is string: {}
            digest:
              is string: {}
            error:
              code:
                is string: {}
              detail:
                is string: {}
            placement:
              is integer: {}
            ref:
              is string: {}
            state:
              is string: {}
              value dropped: {}
              value failed: {}
              value published: {}
              value publishing: {}
              value waiting: {}
        params:
          '{}':
            is string: {}
        started_at:
          is string: {}
        state:
          is string: {}
          value failed: {}
          value lost: {}
          value running: {}
          value succeeded: {}
        unfinished_nodes:
          is integer: {}
        user:
          is string: {}
        waited_seconds:
          is number: {}
  POST /api/v1/runs/{}/heartbeat/:
    reply 200:
      application/json:
        cluster:
          is string: {}
        command:
          '[]':
            is string: {}
        data:
          '{}':
            bytes:
              is integer: {}
            cache:
              is string: {}
            cluster:
              is string: {}
            damaged:
              is boolean: {}
            digest:
              is string: {}
            error:
              code:
                is string: {}
              detail:
                is string: {}
            fetched_bytes:
              is integer: {}
            files:
              is integer: {}
            hit:
              is boolean: {}
            hold:
              is string: {}
            id:
              is integer: {}
            last_copy:
              is boolean: {}
            last_used_at:
              is string: {}
            mount:
              cache_id:
                is string: {}
              cluster:
                is string: {}
              command:
                is string: {}
              export:
                is string: {}
              folder:
                is string: {}
              fstab:
                is string: {}
              nfs:
                is string: {}
              options:
                is string: {}
              server:
                is string: {}
            nfs_url:
              is string: {}
            partial_path:
              is string: {}
            path:
              is string: {}
            pins:
              '[]':
                reason:
                  is string: {}
                until:
                  is string: {}
                user:
                  is string: {}
            progress:
              bytes_per_second:
                is number: {}
              done_bytes:
                is integer: {}
              done_files:
                is integer: {}
              fetched_bytes:
                is integer: {}
              seconds_left:
                is number: {}
              total_bytes:
                is integer: {}
              total_files:
                is integer: {}
              waiting_for:
                is string: {}
            ref:
              is string: {}
            stale_at:
              is string: {}
            state:
              is string: {}
              value evicted: {}
              value evicting: {}
              value failed: {}
              value filling: {}
              value queued: {}
              value ready: {}
        exit_code:
          is integer: {}
        expected_nodes:
          is integer: {}
        experiment:
          is string: {}
        expires_at:
          is string: {}
        finished_at:
          is string: {}
        git_commit:
          is string: {}
        git_dirty:
          is boolean: {}
        hosts:
          '[]':
            is string: {}
        id:
          is integer: {}
        key:
          is string: {}
        lease_seconds:
          is integer: {}
        nodes:
          is integer: {}
        outputs:
          '{}':
            dataset:
              is string: {}
            digest:
              is string: {}
            error:
              code:
                is string: {}
              detail:
                is string: {}
            placement:
              is integer: {}
            ref:
              is string: {}
            state:
              is string: {}
              value dropped: {}
              value failed: {}
              value published: {}
              value publishing: {}
              value waiting: {}
        params:
          '{}':
            is string: {}
        started_at:
          is string: {}
        state:
          is string: {}
          value failed: {}
          value lost: {}
          value running: {}
          value succeeded: {}
        unfinished_nodes:
          is integer: {}
        user:
          is string: {}
        waited_seconds:
          is number: {}
  POST /api/v1/runs/{}/outputs/:
    body node:
      (required): {}
      is integer: {}
    body uploads:
      '{}':
        pages:
          (required): {}
          is integer: {}
        push:
          (required): {}
          is integer: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        cluster:
          is string: {}
        command:
          '[]':
            is string: {}
        data:
          '{}':
            bytes:
              is integer: {}
            cache:
              is string: {}
            cluster:
              is string: {}
            damaged:
              is boolean: {}
            digest:
              is string: {}
            error:
              code:
                is string: {}
              detail:
                is string: {}
            fetched_bytes:
              is integer: {}
            files:
              is integer: {}
            hit:
              is boolean: {}
            hold:
              is string: {}
            id:
              is integer: {}
            last_copy:
              is boolean: {}
            last_used_at:
              is string: {}
            mount:
              cache_id:
                is string: {}
              cluster:
                is string: {}
              command:
                is string: {}
              export:
                is string: {}
              folder:
                is string: {}
              fstab:
                is string: {}
              nfs:
                is string: {}
              options:
                is string: {}
              server:
                is string: {}
            nfs_url:
              is string: {}
            partial_path:
              is string: {}
            path:
              is string: {}
            pins:
              '[]':
                reason:
                  is string: {}
                until:
                  is string: {}
                user:
                  is string: {}
            progress:
              bytes_per_second:
                is number: {}
              done_bytes:
                is integer: {}
              done_files:
                is integer: {}
              fetched_bytes:
                is integer: {}
              seconds_left:
                is number: {}
              total_bytes:
                is integer: {}
              total_files:
                is integer: {}
              waiting_for:
                is string: {}
            ref:
              is string: {}
            stale_at:
              is string: {}
            state:
              is string: {}
              value evicted: {}
              value evicting: {}
              value failed: {}
              value filling: {}
              value queued: {}
              value ready: {}
        exit_code:
          is integer: {}
        expected_nodes:
          is integer: {}
        experiment:
          is string: {}
        expires_at:
          is string: {}
        finished_at:
          is string: {}
        git_commit:
          is string: {}
        git_dirty:
          is boolean: {}
        hosts:
          '[]':
            is string: {}
        id:
          is integer: {}
        key:
          is string: {}
        lease_seconds:
          is integer: {}
        nodes:
          is integer: {}
        outputs:
          '{}':
            dataset:
              is string: {}
            digest:
              is string: {}
            error:
              code:
                is string: {}
              detail:
                is string: {}
            placement:
              is integer: {}
            ref:
              is string: {}
            state:
              is string: {}
              value dropped: {}
              value failed: {}
              value published: {}
              value publishing: {}
              value waiting: {}
        params:
          '{}':
            is string: {}
        started_at:
          is string: {}
        state:
          is string: {}
          value failed: {}
          value lost: {}
          value running: {}
          value succeeded: {}
        unfinished_nodes:
          is integer: {}
        user:
          is string: {}
        waited_seconds:
          is number: {}
  POST /api/v1/runs/{}/wants/:
    body alias:
      (required): {}
      is string: {}
    body rows:
      '[]':
        is integer: {}
    body waiting:
      is boolean: {}
    reply 200:
      application/json:
        bytes:
          is integer: {}
        cache:
          is string: {}
        cluster:
          is string: {}
        damaged:
          is boolean: {}
        digest:
          is string: {}
        error:
          code:
            is string: {}
          detail:
            is string: {}
        fetched_bytes:
          is integer: {}
        files:
          is integer: {}
        hold:
          is string: {}
        id:
          is integer: {}
        last_copy:
          is boolean: {}
        last_used_at:
          is string: {}
        mount:
          cache_id:
            is string: {}
          cluster:
            is string: {}
          command:
            is string: {}
          export:
            is string: {}
          folder:
            is string: {}
          fstab:
            is string: {}
          nfs:
            is string: {}
          options:
            is string: {}
          server:
            is string: {}
        nfs_url:
          is string: {}
        partial_path:
          is string: {}
        path:
          is string: {}
        pins:
          '[]':
            reason:
              is string: {}
            until:
              is string: {}
            user:
              is string: {}
        progress:
          bytes_per_second:
            is number: {}
          done_bytes:
            is integer: {}
          done_files:
            is integer: {}
          fetched_bytes:
            is integer: {}
          seconds_left:
            is number: {}
          total_bytes:
            is integer: {}
          total_files:
            is integer: {}
          waiting_for:
            is string: {}
        ref:
          is string: {}
        stale_at:
          is string: {}
        state:
          is string: {}
          value evicted: {}
          value evicting: {}
          value failed: {}
          value filling: {}
          value queued: {}
          value ready: {}
  POST /api/v1/sources/:
    body bandwidth:
      is string: {}
    body credentials:
      is string: {}
      value ambient: {}
      value anonymous: {}
      value env: {}
    body endpoint:
      is string: {}
    body keys:
      access_key_id:
        is string: {}
      account_key:
        is string: {}
      sas_token:
        is string: {}
      secret_access_key:
        is string: {}
      service_account:
        is string: {}
      session_token:
        is string: {}
      token:
        is string: {}
    body name:
      (required): {}
      is string: {}
    body region:
      is string: {}
    body url:
      (required): {}
      is string: {}
    body via:
      is string: {}
    header Idempotency-Key: {}
    reply 201:
      application/json:
        bandwidth_limit:
          is integer: {}
        caches:
          '[]':
            cache:
              is string: {}
            credentials:
              is string: {}
            endpoint:
              is string: {}
            region:
              is string: {}
        credentials:
          is string: {}
        endpoint:
          is string: {}
        name:
          is string: {}
        region:
          is string: {}
        url:
          is string: {}
        via:
          is string: {}
  POST /api/v1/sources/{}/grants/:
    body team:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        bandwidth_limit:
          is integer: {}
        caches:
          '[]':
            cache:
              is string: {}
            credentials:
              is string: {}
            endpoint:
              is string: {}
            region:
              is string: {}
        credentials:
          is string: {}
        endpoint:
          is string: {}
        name:
          is string: {}
        region:
          is string: {}
        url:
          is string: {}
        via:
          is string: {}
  POST /api/v1/sources/{}/test/:
    body cache:
      is string: {}
    header Idempotency-Key: {}
    reply 202:
      application/json:
        created_at:
          is string: {}
        error:
          code:
            is string: {}
          detail:
            is string: {}
        finished_at:
          is string: {}
        id:
          is integer: {}
        kind:
          is string: {}
        progress:
          bytes_per_second:
            is number: {}
          done_bytes:
            is integer: {}
          done_files:
            is integer: {}
          fetched_bytes:
            is integer: {}
          seconds_left:
            is number: {}
          total_bytes:
            is integer: {}
          total_files:
            is integer: {}
          waiting_for:
            is string: {}
        result: {}
        state:
          is string: {}
          value done: {}
          value failed: {}
          value queued: {}
          value running: {}
        subject:
          is string: {}
  POST /api/v1/teams/:
    body name:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 201:
      application/json:
        clusters:
          '[]':
            cluster:
              is string: {}
            nodes:
              '[]':
                is string: {}
        group:
          is integer: {}
        name:
          is string: {}
        sources:
          '[]':
            is string: {}
        sso_groups:
          '{}':
            is string: {}
  POST /api/v1/tokens/:
    body expires:
      is string: {}
    body name:
      is string: {}
    body scope:
      is string: {}
      value admin: {}
      value read: {}
      value run: {}
      value write: {}
    body user:
      is string: {}
    header Idempotency-Key: {}
    reply 201:
      application/json:
        created_at:
          is string: {}
        expires_at:
          is string: {}
        id:
          is integer: {}
        last_used_at:
          is string: {}
        name:
          is string: {}
        scope:
          is string: {}
          value admin: {}
          value read: {}
          value run: {}
          value write: {}
        token:
          is string: {}
        user:
          is string: {}
  POST /api/v1/users/:
    body role:
      is string: {}
      value member: {}
      value owner: {}
      value viewer: {}
    body service:
      is boolean: {}
    body team:
      (required): {}
      is string: {}
    body username:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 201:
      application/json:
        invitation_url:
          is string: {}
        user:
          is_admin:
            is boolean: {}
          is_service:
            is boolean: {}
          roles:
            '{}':
              is string: {}
          username:
            is string: {}
  POST /api/v1/users/{}/invitation/:
    header Idempotency-Key: {}
    reply 201:
      application/json:
        invitation_url:
          is string: {}
        user:
          is_admin:
            is boolean: {}
          is_service:
            is boolean: {}
          roles:
            '{}':
              is string: {}
          username:
            is string: {}
  POST /api/v1/versions/delete/:
    body ref:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        deleted:
          '[]':
            is string: {}
  POST /api/v1/versions/files/contents/:
    body ref:
      (required): {}
      is string: {}
    body rows:
      (required): {}
      '[]':
        is integer: {}
    body start:
      is integer: {}
    body stop:
      is integer: {}
    reply 200:
      application/octet-stream:
        is string: {}
  POST /api/v1/versions/files/links/:
    body ref:
      (required): {}
      is string: {}
    body rows:
      (required): {}
      '[]':
        is integer: {}
    reply 200:
      application/json:
        links:
          '[]':
            etag:
              is string: {}
            sha256:
              is string: {}
            url:
              is string: {}
  POST /api/v1/versions/keep/:
    body ref:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 202:
      application/json:
        created_at:
          is string: {}
        error:
          code:
            is string: {}
          detail:
            is string: {}
        finished_at:
          is string: {}
        id:
          is integer: {}
        kind:
          is string: {}
        progress:
          bytes_per_second:
            is number: {}
          done_bytes:
            is integer: {}
          done_files:
            is integer: {}
          fetched_bytes:
            is integer: {}
          seconds_left:
            is number: {}
          total_bytes:
            is integer: {}
          total_files:
            is integer: {}
          waiting_for:
            is string: {}
        result: {}
        state:
          is string: {}
          value done: {}
          value failed: {}
          value queued: {}
          value running: {}
        subject:
          is string: {}
  POST /api/v1/versions/tags/:
    body ref:
      (required): {}
      is string: {}
    body tag:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        bytes:
          is integer: {}
        created_at:
          is string: {}
        created_by:
          is string: {}
        digest:
          is string: {}
        files:
          is integer: {}
        message:
          is string: {}
        number:
          is integer: {}
        origin:
          is string: {}
        ref:
          is string: {}
        tags:
          '[]':
            is string: {}
  POST /api/v1/webhooks/:
    body events:
      '[]':
        is string: {}
        value evicted: {}
        value expiring: {}
        value failed: {}
        value last_copy: {}
        value nearly_full: {}
        value ready: {}
    body name:
      (required): {}
      is string: {}
    body url:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 201:
      application/json:
        events:
          '[]':
            is string: {}
        host:
          is string: {}
        last_error:
          is string: {}
        name:
          is string: {}
        secret:
          is string: {}
  PUT /api/v1/caches/{}/routes/{}/:
    body folder:
      is string: {}
    body nodes:
      '[]':
        is string: {}
    reply 200:
      application/json:
        job:
          created_at:
            is string: {}
          error:
            code:
              is string: {}
            detail:
              is string: {}
          finished_at:
            is string: {}
          id:
            is integer: {}
          kind:
            is string: {}
          progress:
            bytes_per_second:
              is number: {}
            done_bytes:
              is integer: {}
            done_files:
              is integer: {}
            fetched_bytes:
              is integer: {}
            seconds_left:
              is number: {}
            total_bytes:
              is integer: {}
            total_files:
              is integer: {}
            waiting_for:
              is string: {}
          result: {}
          state:
            is string: {}
            value done: {}
            value failed: {}
            value queued: {}
            value running: {}
          subject:
            is string: {}
  PUT /api/v1/datasets/card/:
    body dataset:
      (required): {}
      is string: {}
    body revision:
      is integer: {}
    body text:
      (required): {}
      is string: {}
    reply 200:
      application/json:
        revision:
          is integer: {}
        text:
          is string: {}
  PUT /api/v1/pushes/{}/contents/{}/{}/:
    body is string: {}
    reply 204: {}
  PUT /api/v1/pushes/{}/pages/{}/:
    body files:
      '[]':
        path:
          (required): {}
          is string: {}
        sha256:
          (required): {}
          is string: {}
        size:
          (required): {}
          is integer: {}
    body invalid:
      '[]':
        path:
          (required): {}
          is string: {}
        reason:
          (required): {}
          is string: {}
    body keep:
      '[]':
        is string: {}
    body remove:
      '[]':
        is string: {}
    reply 200:
      application/json:
        wanted:
          '[]':
            parts:
              '[]':
                is integer: {}
            sha256:
              is string: {}
  any error:
    application/problem+json:
      code:
        is string: {}
      detail:
        is string: {}
      status:
        is integer: {}
      title:
        is string: {}
      type:
        is string: {}
stored names:
  Celery task:
    warmset.work: {}
  modules that queued Slurm jobs run:
    warmset._sbatch_steps: {}
  steps:
    abandon: {}
    access: {}
    admit: {}
    adopt: {}
    await_evictions: {}
    await_room: {}
    check: {}
    check_files: {}
    collect: {}
    evict: {}
    gate: {}
    import: {}
    keep: {}
    mend: {}
    output: {}
    ping: {}
    place_output: {}
    plan: {}
    preview: {}
    probe: {}
    prune: {}
    publish: {}
    push: {}
    remove: {}
    sweep: {}
    tend: {}
    transfer: {}
    wanted: {}
    webhook: {}
variables:
  WARMSET_ALLOWED_HOSTS: {}
  WARMSET_BROKER_URL: {}
  WARMSET_CLUSTER: {}
  WARMSET_DATABASE_URL: {}
  WARMSET_DATA_ALIAS: {}
  WARMSET_DEBUG: {}
  WARMSET_ENCRYPTION_KEYS: {}
  WARMSET_ENV_FILE: {}
  WARMSET_HOME: {}
  WARMSET_IMAGE: {}
  WARMSET_JOB_RUN: {}
  WARMSET_JSON_LOGS: {}
  WARMSET_KEEP_HISTORY: {}
  WARMSET_NFS_PRIVILEGED_PORTS: {}
  WARMSET_OIDC_ADMIN_GROUP: {}
  WARMSET_OIDC_CLIENT_ID: {}
  WARMSET_OIDC_CLIENT_SECRET: {}
  WARMSET_OIDC_GROUPS_CLAIM: {}
  WARMSET_OIDC_ISSUER: {}
  WARMSET_OIDC_SCOPES: {}
  WARMSET_OUTPUT_ALIAS: {}
  WARMSET_PROXIES: {}
  WARMSET_PUBLIC_URL: {}
  WARMSET_RATE_LIMIT: {}
  WARMSET_RUN_ID: {}
  WARMSET_SCRATCH: {}
  WARMSET_SECRET_KEY: {}
  WARMSET_SOURCE_TOKEN: {}
  WARMSET_STAGE_WITH: {}
  WARMSET_STALL_AFTER: {}
  WARMSET_STORE_ACCESS_KEY_ID: {}
  WARMSET_STORE_ENDPOINT: {}
  WARMSET_STORE_GRACE: {}
  WARMSET_STORE_REGION: {}
  WARMSET_STORE_SECRET_ACCESS_KEY: {}
  WARMSET_STORE_URL: {}
  WARMSET_TOKEN: {}
  WARMSET_URL: {}
  WARMSET_WORKERS: {}
