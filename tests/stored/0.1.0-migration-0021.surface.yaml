SDK:
  warmset:
    Client:
      __init__:
        cluster:
          by keyword: {}
        progress:
          by keyword: {}
          default True: {}
        token:
          by keyword: {}
        url:
          by keyword: {}
          position 1: {}
      bind:
        cluster:
          by keyword: {}
        data:
          (required): {}
          by keyword: {}
          position 2: {}
        experiment:
          (required): {}
          by keyword: {}
          position 1: {}
      cancel:
        cache:
          by keyword: {}
        cluster:
          by keyword: {}
        ref:
          (required): {}
          by keyword: {}
          position 1: {}
      card:
        dataset:
          (required): {}
          by keyword: {}
          position 1: {}
        text:
          by keyword: {}
      delete:
        dataset:
          by keyword: {}
          default False: {}
        dry_run:
          by keyword: {}
          default False: {}
        ref:
          (required): {}
          by keyword: {}
          position 1: {}
      diff:
        key:
          by keyword: {}
        limit:
          by keyword: {}
        new:
          (required): {}
          by keyword: {}
          position 2: {}
        old:
          (required): {}
          by keyword: {}
          position 1: {}
        rows:
          by keyword: {}
          default False: {}
      end:
        id:
          (required): {}
          by keyword: {}
          position 1: {}
      evict:
        cache:
          by keyword: {}
        cluster:
          by keyword: {}
        force:
          by keyword: {}
          default False: {}
        packs:
          by keyword: {}
          default False: {}
        ref:
          (required): {}
          by keyword: {}
          position 1: {}
      experiment_archive:
        experiment:
          (required): {}
          by keyword: {}
          position 1: {}
      experiment_ls:
        archived:
          by keyword: {}
          default False: {}
      experiment_rename:
        experiment:
          (required): {}
          by keyword: {}
          position 1: {}
        free_old_names:
          by keyword: {}
          default False: {}
        new_name:
          (required): {}
          by keyword: {}
          position 2: {}
      experiment_unarchive:
        experiment:
          (required): {}
          by keyword: {}
          position 1: {}
      files:
        prefix:
          by keyword: {}
        ref:
          (required): {}
          by keyword: {}
          position 1: {}
      follows: {}
      get:
        discard:
          by keyword: {}
          default (): {}
        exclude:
          by keyword: {}
          default (): {}
        folder:
          (required): {}
          by keyword: {}
          position 2: {}
        force:
          by keyword: {}
          default False: {}
        include:
          by keyword: {}
          default (): {}
        ref:
          (required): {}
          by keyword: {}
          position 1: {}
      import_:
        '*': {}
        column:
          by keyword: {}
        copy:
          by keyword: {}
          default False: {}
        dataset:
          (required): {}
          by keyword: {}
          position 1: {}
        exclude:
          by keyword: {}
          default (): {}
        extract:
          by keyword: {}
          default False: {}
        follow:
          by keyword: {}
        include:
          by keyword: {}
          default (): {}
        links:
          by keyword: {}
        message:
          by keyword: {}
        name_column:
          by keyword: {}
        skip_invalid:
          by keyword: {}
          default False: {}
        tags:
          by keyword: {}
          default (): {}
      keep:
        ref:
          (required): {}
          by keyword: {}
          position 1: {}
      lineage:
        depth:
          by keyword: {}
          default 10: {}
        ref:
          (required): {}
          by keyword: {}
          position 1: {}
      ls:
        team:
          by keyword: {}
          position 1: {}
      packing:
        dataset:
          (required): {}
          by keyword: {}
          position 1: {}
        packed:
          by keyword: {}
          position 2: {}
      path:
        cache:
          by keyword: {}
        cluster:
          by keyword: {}
        ref:
          (required): {}
          by keyword: {}
          position 1: {}
      pin:
        cache:
          by keyword: {}
        cluster:
          by keyword: {}
        reason:
          by keyword: {}
        ref:
          (required): {}
          by keyword: {}
          position 1: {}
        until:
          by keyword: {}
      publish:
        folder:
          (required): {}
          by keyword: {}
          position 1: {}
      push:
        base:
          by keyword: {}
        columns:
          by keyword: {}
          default (): {}
        dataset:
          (required): {}
          by keyword: {}
          position 1: {}
        dry_run:
          by keyword: {}
          default False: {}
        exclude:
          by keyword: {}
          default (): {}
        folder:
          (required): {}
          by keyword: {}
          position 2: {}
        follow_links:
          by keyword: {}
          default False: {}
        force:
          by keyword: {}
          default False: {}
        if_latest:
          by keyword: {}
          default False: {}
        message:
          by keyword: {}
        remove_from:
          by keyword: {}
          default (): {}
        resend:
          by keyword: {}
          default False: {}
        skip_invalid:
          by keyword: {}
          default False: {}
        tags:
          by keyword: {}
          default (): {}
      rename:
        new:
          (required): {}
          by keyword: {}
          position 2: {}
        old:
          (required): {}
          by keyword: {}
          position 1: {}
      replicate:
        cluster:
          by keyword: {}
        copies:
          (required): {}
          by keyword: {}
          position 2: {}
        ref:
          (required): {}
          by keyword: {}
          position 1: {}
        wait:
          by keyword: {}
          default False: {}
      report:
        by:
          by keyword: {}
          default 'team': {}
        since:
          by keyword: {}
        until:
          by keyword: {}
      revert:
        message:
          by keyword: {}
        ref:
          (required): {}
          by keyword: {}
          position 1: {}
      rule_add:
        clusters:
          by keyword: {}
          default (): {}
        ref:
          (required): {}
          by keyword: {}
          position 1: {}
      rule_ls: {}
      rule_rm:
        clusters:
          by keyword: {}
          default (): {}
        ref:
          (required): {}
          by keyword: {}
          position 1: {}
      run:
        '**': {}
      runs:
        id:
          by keyword: {}
          position 1: {}
        leasing:
          by keyword: {}
        limit:
          by keyword: {}
          default 20: {}
      s3_keys_create:
        expires:
          by keyword: {}
        name:
          by keyword: {}
        user:
          by keyword: {}
      s3_keys_ls: {}
      s3_keys_rm:
        access_key_id:
          (required): {}
          by keyword: {}
          position 1: {}
      share:
        dataset:
          (required): {}
          by keyword: {}
          position 1: {}
        group:
          by keyword: {}
        with_:
          by keyword: {}
          position 2: {}
      split:
        dry_run:
          by keyword: {}
          default False: {}
        file_columns:
          by keyword: {}
          default (): {}
        group_by:
          by keyword: {}
        message:
          by keyword: {}
        pair_by:
          by keyword: {}
        ref:
          (required): {}
          by keyword: {}
          position 1: {}
        seed:
          by keyword: {}
        shared:
          by keyword: {}
          default (): {}
        sides:
          (required): {}
          by keyword: {}
          position 2: {}
        stratify_by:
          by keyword: {}
        table:
          by keyword: {}
        tags:
          by keyword: {}
          default (): {}
      status:
        cache:
          by keyword: {}
        cluster:
          by keyword: {}
        ref:
          by keyword: {}
          position 1: {}
      stream:
        '**': {}
        ref:
          (required): {}
          by keyword: {}
          position 1: {}
      subset:
        columns:
          by keyword: {}
          default (): {}
        dataset:
          (required): {}
          by keyword: {}
          position 2: {}
        exclude:
          by keyword: {}
          default (): {}
        exclude_from:
          by keyword: {}
          default (): {}
        exclude_paths:
          by keyword: {}
          default (): {}
        file_columns:
          by keyword: {}
          default (): {}
        files_from:
          by keyword: {}
          default (): {}
        group_by:
          by keyword: {}
        include:
          by keyword: {}
          default (): {}
        message:
          by keyword: {}
        pair_by:
          by keyword: {}
        paths:
          by keyword: {}
        ref:
          (required): {}
          by keyword: {}
          position 1: {}
        sample:
          by keyword: {}
        seed:
          by keyword: {}
        shared:
          by keyword: {}
          default (): {}
        split:
          by keyword: {}
        stratify:
          by keyword: {}
          default False: {}
        stratify_by:
          by keyword: {}
        table:
          by keyword: {}
        tags:
          by keyword: {}
          default (): {}
        where:
          by keyword: {}
          default (): {}
      sweep:
        clusters:
          by keyword: {}
          default (): {}
        data:
          (required): {}
          by keyword: {}
          position 2: {}
        experiment:
          (required): {}
          by keyword: {}
          position 1: {}
        wait:
          by keyword: {}
          default False: {}
      tag:
        protected:
          by keyword: {}
        ref:
          (required): {}
          by keyword: {}
          position 1: {}
        tag:
          (required): {}
          by keyword: {}
          position 2: {}
      undelete:
        ref:
          (required): {}
          by keyword: {}
          position 1: {}
      unfollow:
        dataset:
          (required): {}
          by keyword: {}
          position 1: {}
      unpin:
        cache:
          by keyword: {}
        cluster:
          by keyword: {}
        ref:
          (required): {}
          by keyword: {}
          position 1: {}
      unshare:
        dataset:
          (required): {}
          by keyword: {}
          position 1: {}
        with_:
          by keyword: {}
          position 2: {}
      untag:
        ref:
          (required): {}
          by keyword: {}
          position 1: {}
      use:
        '**': {}
        ref:
          (required): {}
          by keyword: {}
          position 1: {}
      verify:
        cache:
          by keyword: {}
        cluster:
          by keyword: {}
        ref:
          (required): {}
          by keyword: {}
          position 1: {}
        repair:
          by keyword: {}
          default False: {}
      version:
        ref:
          (required): {}
          by keyword: {}
          position 1: {}
      versions:
        dataset:
          (required): {}
          by keyword: {}
          position 1: {}
      warm:
        cache:
          by keyword: {}
        cluster:
          by keyword: {}
        dry_run:
          by keyword: {}
          default False: {}
        move:
          by keyword: {}
          default False: {}
        packed:
          by keyword: {}
          default False: {}
        ref:
          (required): {}
          by keyword: {}
          position 1: {}
        seed:
          by keyword: {}
        wait:
          by keyword: {}
          default False: {}
      where:
        '*': {}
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
    Sample:
      __getitem__:
        part:
          (required): {}
          by keyword: {}
          position 1: {}
      __iter__: {}
      __len__: {}
      files: {}
      key: {}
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
    results: {}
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
      resume:
        by keyword: {}
        default False: {}
      scratch:
        by keyword: {}
    stream:
      cache_up_to:
        by keyword: {}
      cluster:
        by keyword: {}
      epoch:
        by keyword: {}
        default 0: {}
      even:
        by keyword: {}
      exclude:
        by keyword: {}
      experiment:
        by keyword: {}
      include:
        by keyword: {}
      key:
        by keyword: {}
      lease:
        by keyword: {}
      pair_by:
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
  warmset.results:
    Amount:
      bytes: {}
      files: {}
      to_dict: {}
    Card:
      revision: {}
      text: {}
      to_dict: {}
    Change:
      kind: {}
      new_size: {}
      old_size: {}
      path: {}
      to_dict: {}
    ClusterRank:
      bytes: {}
      cached_bytes: {}
      caches_down: {}
      cluster: {}
      free_bytes: {}
      missing_bytes: {}
      ready: {}
      to_dict: {}
      usable: {}
    Dataset:
      bytes: {}
      files: {}
      latest: {}
      name: {}
      public: {}
      to_dict: {}
      updated_at: {}
    Diff:
      added: {}
      changed: {}
      changes: {}
      new: {}
      not_compared: {}
      not_compared_paths: {}
      old: {}
      removed: {}
      tables: {}
      to_dict: {}
      unhashed: {}
    Edge:
      child: {}
      how: {}
      parent: {}
      recipe: {}
      recipe_text: {}
      run: {}
      to_dict: {}
    Eviction:
      cache: {}
      ref: {}
      state: {}
      to_dict: {}
    Experiment:
      archived_at: {}
      cluster: {}
      data: {}
      missing: {}
      name: {}
      state: {}
      to_dict: {}
      warnings: {}
    Failure:
      code: {}
      detail: {}
      to_dict: {}
    FileInfo:
      path: {}
      sha256: {}
      size: {}
      to_dict: {}
    Follow:
      checked_at: {}
      dataset: {}
      due_at: {}
      every_seconds: {}
      origin: {}
      problem: {}
      to_dict: {}
      user: {}
      version: {}
    KeptVersion:
      bytes: {}
      digest: {}
      files: {}
      ref: {}
      to_dict: {}
    LeftPath:
      path: {}
      reason: {}
      to_dict: {}
    Lineage:
      children: {}
      complete: {}
      edges: {}
      hidden_parents: {}
      parents: {}
      ref: {}
      runs: {}
      to_dict: {}
    ListedPlacement:
      __fspath__: {}
      available: {}
      bytes: {}
      cache: {}
      cache_down: {}
      cache_problem: {}
      cluster: {}
      damaged: {}
      digest: {}
      error: {}
      fetched_bytes: {}
      files: {}
      kept_bytes: {}
      last_copy: {}
      last_used_at: {}
      may_go_early: {}
      packs: {}
      part: {}
      path: {}
      pins: {}
      progress: {}
      ref: {}
      seed: {}
      stale_at: {}
      state: {}
      to_dict: {}
    NewS3Key:
      access_key_id: {}
      created_at: {}
      endpoint: {}
      expires_at: {}
      last_used_at: {}
      name: {}
      secret_access_key: {}
      to_dict: {}
      user: {}
    NewVersion:
      bytes: {}
      created: {}
      digest: {}
      files: {}
      ref: {}
      skipped: {}
      skipped_paths: {}
      to_dict: {}
      warnings: {}
    Packing:
      dataset: {}
      packed: {}
      to_dict: {}
    Packs:
      bytes: {}
      damaged: {}
      error: {}
      files: {}
      progress: {}
      state: {}
      to_dict: {}
    Part:
      bytes: {}
      files: {}
      to_dict: {}
    Pin:
      reason: {}
      to_dict: {}
      until: {}
      user: {}
    Placement:
      __fspath__: {}
      available: {}
      bytes: {}
      cache: {}
      cache_down: {}
      cache_problem: {}
      cluster: {}
      damaged: {}
      digest: {}
      error: {}
      fetched_bytes: {}
      files: {}
      kept_bytes: {}
      last_copy: {}
      last_used_at: {}
      packs: {}
      part: {}
      path: {}
      pins: {}
      progress: {}
      ref: {}
      seed: {}
      stale_at: {}
      state: {}
      to_dict: {}
    PlannedEviction:
      frees_bytes: {}
      reason: {}
      ref: {}
      to_dict: {}
    Price:
      currency: {}
      egress_per_gb: {}
      since: {}
      storage_per_gb_month: {}
      to_dict: {}
    Progress:
      bytes_per_second: {}
      done_bytes: {}
      done_files: {}
      fetched_bytes: {}
      seconds_left: {}
      to_dict: {}
      total_bytes: {}
      total_files: {}
      waiting_for: {}
    PushPlan:
      bytes: {}
      dataset: {}
      excluded: {}
      excluded_paths: {}
      files: {}
      parent: {}
      paths: {}
      removed: {}
      skipped: {}
      skipped_paths: {}
      to_dict: {}
      warnings: {}
    PushedVersion:
      bytes: {}
      created: {}
      digest: {}
      excluded: {}
      files: {}
      merged: {}
      parent: {}
      ref: {}
      sent_bytes: {}
      skipped: {}
      skipped_paths: {}
      to_dict: {}
      warnings: {}
    Reads:
      advice: {}
      blocked_share: {}
      bytes: {}
      cache: {}
      files: {}
      lake: {}
      node: {}
      packed_files: {}
      to_dict: {}
      whole_node: {}
    RenamedDataset:
      dataset: {}
      former_names: {}
      to_dict: {}
    Report:
      by: {}
      currency: {}
      prices: {}
      rows: {}
      since: {}
      to_dict: {}
      total: {}
      until: {}
    ReportLine:
      average_bytes: {}
      byte_hours: {}
      cost: {}
      egress_bytes: {}
      egress_cost: {}
      fetched_bytes: {}
      hit_rate: {}
      hits: {}
      misses: {}
      name: {}
      removed: {}
      saved_bytes: {}
      saved_cost: {}
      storage_cost: {}
      to_dict: {}
      waited_seconds: {}
    RevertedVersion:
      bytes: {}
      created: {}
      created_at: {}
      created_by: {}
      digest: {}
      files: {}
      message: {}
      number: {}
      origin: {}
      protected_tags: {}
      ref: {}
      tags: {}
      to_dict: {}
    RowChange:
      kind: {}
      new: {}
      old: {}
      to_dict: {}
    Rule:
      cache_down: {}
      cancelled: {}
      cluster: {}
      problem: {}
      ref: {}
      state: {}
      to_dict: {}
      user: {}
      version: {}
    RunInfo:
      cluster: {}
      command: {}
      data: {}
      error: {}
      exit_code: {}
      experiment: {}
      finished_at: {}
      gave_up_after_seconds: {}
      git_commit: {}
      git_dirty: {}
      hosts: {}
      id: {}
      outputs: {}
      params: {}
      reads: {}
      started_at: {}
      state: {}
      to_dict: {}
      user: {}
      waited_seconds: {}
      waiting: {}
    RunOutput:
      dataset: {}
      error: {}
      ref: {}
      state: {}
      to_dict: {}
    S3Key:
      access_key_id: {}
      created_at: {}
      expires_at: {}
      last_used_at: {}
      name: {}
      to_dict: {}
      user: {}
    SeedReport:
      cached_bytes: {}
      cached_files: {}
      done: {}
      fetched_bytes: {}
      fetched_files: {}
      folder: {}
      left_bytes: {}
      left_files: {}
      left_paths: {}
      moved: {}
      moved_bytes: {}
      moved_files: {}
      note: {}
      taken_bytes: {}
      taken_files: {}
      to_dict: {}
      unmoved_paths: {}
    Sharing:
      cautions: {}
      dataset: {}
      group: {}
      public: {}
      teams: {}
      to_dict: {}
    Side:
      bytes: {}
      classes: {}
      classes_by: {}
      created: {}
      dataset: {}
      digest: {}
      file_columns: {}
      files: {}
      ref: {}
      rows: {}
      samples: {}
      share: {}
      to_dict: {}
      warnings: {}
    SweepExperiment:
      cluster: {}
      data: {}
      experiment: {}
      to_dict: {}
    TableDiff:
      added: {}
      added_columns: {}
      changed: {}
      columns: {}
      key: {}
      path: {}
      problem: {}
      removed: {}
      removed_columns: {}
      rows: {}
      to_dict: {}
    UntaggedVersion:
      bytes: {}
      created_at: {}
      created_by: {}
      digest: {}
      files: {}
      message: {}
      number: {}
      origin: {}
      protected_tags: {}
      ref: {}
      tags: {}
      to_dict: {}
      warnings: {}
    Verification:
      advice: {}
      cache: {}
      complete: {}
      damaged: {}
      damaged_packs: {}
      files: {}
      ref: {}
      repaired: {}
      repaired_packs: {}
      to_dict: {}
    VersionInfo:
      bytes: {}
      created_at: {}
      created_by: {}
      digest: {}
      files: {}
      message: {}
      number: {}
      origin: {}
      protected_tags: {}
      ref: {}
      tags: {}
      to_dict: {}
    WarmPlan:
      bytes: {}
      cache: {}
      evict: {}
      later: {}
      obstacle: {}
      packs_bytes: {}
      ref: {}
      seed: {}
      to_dict: {}
      to_fetch_bytes: {}
      verdict: {}
      warning: {}
    WorkingCopy:
      __fspath__: {}
      bytes: {}
      digest: {}
      fetched_bytes: {}
      files: {}
      kept: {}
      left_out: {}
      path: {}
      ref: {}
      removed: {}
      to_dict: {}
      warnings: {}
      written: {}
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
        cache_up_to:
          by keyword: {}
        cluster:
          by keyword: {}
        exclude:
          by keyword: {}
        experiment:
          by keyword: {}
        include:
          by keyword: {}
        key:
          by keyword: {}
        lease:
          by keyword: {}
        pair_by:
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
        cache_up_to:
          by keyword: {}
        cluster:
          by keyword: {}
        even:
          by keyword: {}
        exclude:
          by keyword: {}
        experiment:
          by keyword: {}
        include:
          by keyword: {}
        key:
          by keyword: {}
        lease:
          by keyword: {}
        pair_by:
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
      cache_up_to:
        by keyword: {}
      cluster:
        by keyword: {}
      resolved:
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
        --nfs-options:
          takes a value: {}
        --nfs-version:
          choice 3: {}
          choice 4: {}
          choice 4.0: {}
          choice 4.1: {}
          choice 4.2: {}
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
      advise:
        --capacity:
          repeatable: {}
          takes a value: {}
        --json:
          switch: {}
        --since:
          takes a value: {}
        --stale-after:
          repeatable: {}
          takes a value: {}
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
        --dry-run:
          switch: {}
        --json:
          switch: {}
        argument 1:
          (required): {}
        argument 2: {}
      restore-marker:
        --json:
          switch: {}
        argument 1:
          (required): {}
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
        --dry-run:
          switch: {}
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
        --nfs-options:
          takes a value: {}
        --nfs-version:
          choice 3: {}
          choice 4: {}
          choice 4.0: {}
          choice 4.1: {}
          choice 4.2: {}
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
      --clear:
        switch: {}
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
      --dry-run:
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
      --key:
        takes a value: {}
      --no-rows:
        switch: {}
      argument 1:
        (required): {}
      argument 2:
        (required): {}
    end:
      --json:
        switch: {}
      argument 1:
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
      --packs:
        switch: {}
      argument 1:
        (required): {}
    experiment:
      archive:
        --json:
          switch: {}
        argument 1:
          (required): {}
      ls:
        --archived:
          switch: {}
        --json:
          switch: {}
      rename:
        --free-old-names:
          switch: {}
        --json:
          switch: {}
        argument 1:
          (required): {}
        argument 2:
          (required): {}
      unarchive:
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
    get:
      --discard:
        repeatable: {}
        takes a value: {}
      --exclude:
        repeatable: {}
        takes a value: {}
      --force:
        switch: {}
      --include:
        repeatable: {}
        takes a value: {}
      --json:
        switch: {}
      argument 1:
        (required): {}
      argument 2:
        (required): {}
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
      --column:
        repeatable: {}
        takes a value: {}
      --copy:
        switch: {}
      --exclude:
        repeatable: {}
        takes a value: {}
      --extract:
        switch: {}
      --follow:
        takes a value: {}
      --include:
        repeatable: {}
        takes a value: {}
      --json:
        switch: {}
      --list:
        repeatable: {}
        takes a value: {}
      --message:
        takes a value: {}
      --name-column:
        repeatable: {}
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
      argument 1: {}
    mount:
      --cache-up-to:
        takes a value: {}
      --cluster:
        takes a value: {}
      argument 1:
        (required): {}
      argument 2:
        (required): {}
    packing:
      --json:
        switch: {}
      argument 1:
        (required): {}
      argument 2:
        choice off: {}
        choice on: {}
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
    price:
      ls:
        --json:
          switch: {}
      set:
        --currency:
          takes a value: {}
        --egress:
          takes a value: {}
        --json:
          switch: {}
        --since:
          takes a value: {}
        --storage:
          takes a value: {}
    publish:
      --json:
        switch: {}
      argument 1:
        (required): {}
    push:
      --base:
        takes a value: {}
      --column:
        repeatable: {}
        takes a value: {}
      --dry-run:
        switch: {}
      --exclude:
        repeatable: {}
        takes a value: {}
      --follow-links:
        switch: {}
      --force:
        switch: {}
      --if-latest:
        switch: {}
      --json:
        switch: {}
      --message:
        takes a value: {}
      --remove-from:
        repeatable: {}
        takes a value: {}
      --resend:
        switch: {}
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
    rename:
      --json:
        switch: {}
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
    report:
      --by:
        choice cache: {}
        choice dataset: {}
        choice team: {}
        takes a value: {}
      --json:
        switch: {}
      --since:
        takes a value: {}
      --until:
        takes a value: {}
    revert:
      --json:
        switch: {}
      --message:
        takes a value: {}
      -m:
        takes a value: {}
      argument 1:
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
      --cache-up-to:
        takes a value: {}
      --cluster:
        takes a value: {}
      --data:
        repeatable: {}
        takes a value: {}
      --dep:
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
      --resume:
        switch: {}
      --reuse:
        switch: {}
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
      --leasing:
        takes a value: {}
      --limit:
        takes a value: {}
      -n:
        takes a value: {}
      argument 1: {}
    s3-keys:
      create:
        --expires:
          takes a value: {}
        --json:
          switch: {}
        --name:
          takes a value: {}
        --user:
          takes a value: {}
      ls:
        --json:
          switch: {}
      rm:
        --json:
          switch: {}
        argument 1:
          (required): {}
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
        --owner-pays:
          switch: {}
        --profile:
          takes a value: {}
        --region:
          takes a value: {}
        --requester-pays:
          switch: {}
        --via:
          takes a value: {}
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
        --name:
          takes a value: {}
        --no-test:
          switch: {}
        --owner-pays:
          switch: {}
        --profile:
          takes a value: {}
        --region:
          takes a value: {}
        --requester-pays:
          switch: {}
        --reset:
          switch: {}
        --test-first:
          switch: {}
        --url:
          takes a value: {}
        --via:
          takes a value: {}
        argument 1:
          (required): {}
      test:
        --cache:
          takes a value: {}
        --json:
          switch: {}
        argument 1:
          (required): {}
        argument 2: {}
    split:
      --dry-run:
        switch: {}
      --file-column:
        repeatable: {}
        takes a value: {}
      --group-by:
        takes a value: {}
      --json:
        switch: {}
      --message:
        takes a value: {}
      --pair-by:
        choice name: {}
        choice stem: {}
        takes a value: {}
      --seed:
        takes a value: {}
      --shared:
        repeatable: {}
        takes a value: {}
      --stratify-by:
        takes a value: {}
      --table:
        takes a value: {}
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
    status:
      --cache:
        takes a value: {}
      --cluster:
        takes a value: {}
      --json:
        switch: {}
      argument 1: {}
    subset:
      --column:
        repeatable: {}
        takes a value: {}
      --exclude:
        repeatable: {}
        takes a value: {}
      --exclude-from:
        repeatable: {}
        takes a value: {}
      --file-column:
        repeatable: {}
        takes a value: {}
      --files-from:
        repeatable: {}
        takes a value: {}
      --group-by:
        takes a value: {}
      --include:
        repeatable: {}
        takes a value: {}
      --json:
        switch: {}
      --message:
        takes a value: {}
      --pair-by:
        choice name: {}
        choice stem: {}
        takes a value: {}
      --sample:
        takes a value: {}
      --seed:
        takes a value: {}
      --shared:
        repeatable: {}
        takes a value: {}
      --split:
        takes a value: {}
      --stratify:
        switch: {}
      --stratify-by:
        takes a value: {}
      --table:
        takes a value: {}
      --tag:
        repeatable: {}
        takes a value: {}
      --where:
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
      --protect:
        switch: {}
      --unprotect:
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
    undelete:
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
    untag:
      --json:
        switch: {}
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
        --dry-run:
          switch: {}
        --hand-to:
          takes a value: {}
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
      dismiss:
        --json:
          switch: {}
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
      orphans:
        --json:
          switch: {}
      rm:
        --dry-run:
          switch: {}
        --hand-to:
          takes a value: {}
        --json:
          switch: {}
        --keep-out:
          switch: {}
        --team:
          takes a value: {}
        argument 1:
          (required): {}
      set:
        --admin:
          switch: {}
        --dry-run:
          switch: {}
        --hand-to:
          takes a value: {}
        --json:
          switch: {}
        --no-admin:
          switch: {}
        argument 1:
          (required): {}
      take-over:
        --json:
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
      --move:
        switch: {}
      --packed:
        switch: {}
      --seed:
        takes a value: {}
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
      deliveries:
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
        argument 1:
          (required): {}
      test:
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
      --published-on:
        takes a value: {}
      --worker-name:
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
  warmset_cache_disk_bytes:
    is a gauge: {}
    label cache: {}
  warmset_cache_disk_free_bytes:
    is a gauge: {}
    label cache: {}
  warmset_cache_disk_free_inodes:
    is a gauge: {}
    label cache: {}
  warmset_cache_disk_inodes:
    is a gauge: {}
    label cache: {}
  warmset_cache_nearly_full:
    is a gauge: {}
    label cache: {}
  warmset_cache_overcommitted_bytes:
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
  warmset_fallback_reads_total:
    is a counter: {}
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
  warmset_read_blocked_seconds_total:
    is a counter: {}
    label cluster: {}
  warmset_read_bytes_total:
    is a counter: {}
    label cluster: {}
    label origin: {}
  warmset_read_files_total:
    is a counter: {}
    label cluster: {}
    label origin: {}
  warmset_read_seconds_total:
    is a counter: {}
    label cluster: {}
  warmset_refused_requests_total:
    is a counter: {}
    label reason: {}
    label server: {}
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
  warmset_unavailable_placements:
    is a gauge: {}
    label cache: {}
printed JSON:
  cache add:
    capacity_bytes: {}
    capacity_warning: {}
    checked_at: {}
    disk_bytes: {}
    disk_free_bytes: {}
    disk_free_inodes: {}
    disk_inodes: {}
    disk_measured_at: {}
    draining: {}
    external: {}
    free_bytes: {}
    grace_seconds: {}
    health: {}
    health_detail: {}
    high_watermark: {}
    kept_bytes: {}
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
        nfs_options: {}
        nfs_version: {}
        options: {}
        server: {}
    name: {}
    overcommitted_bytes: {}
    reserved_bytes: {}
    sees_reads: {}
    stale_after_seconds: {}
    trusted: {}
    used_bytes: {}
  cache advise:
    actual:
      fetched_bytes: {}
      hit_rate: {}
      hits: {}
      misses: {}
      unserved_runs: {}
      waited_seconds: {}
    cache: {}
    current:
      capacity_bytes: {}
      fetched_bytes: {}
      hit_rate: {}
      hits: {}
      misses: {}
      stale_after_seconds: {}
      unserved_runs: {}
      waited_seconds: {}
    curve:
      '[]':
        capacity_bytes: {}
        fetched_bytes: {}
        hit_rate: {}
        hits: {}
        misses: {}
        stale_after_seconds: {}
        unserved_runs: {}
        waited_seconds: {}
    enough_history: {}
    format: {}
    notes:
      '[]': {}
    recommendation: {}
    recommended:
      action: {}
      capacity_bytes: {}
      stale_after_seconds: {}
    replayed:
      fetched_bytes: {}
      hit_rate: {}
      hits: {}
      misses: {}
      unserved_runs: {}
      waited_seconds: {}
    runs: {}
    since: {}
    stale_after_curve:
      '[]':
        capacity_bytes: {}
        fetched_bytes: {}
        hit_rate: {}
        hits: {}
        misses: {}
        stale_after_seconds: {}
        unserved_runs: {}
        waited_seconds: {}
    until: {}
    working_set_bytes: {}
  cache check:
    capacity_bytes: {}
    capacity_warning: {}
    checked_at: {}
    disk_bytes: {}
    disk_free_bytes: {}
    disk_free_inodes: {}
    disk_inodes: {}
    disk_measured_at: {}
    draining: {}
    external: {}
    free_bytes: {}
    grace_seconds: {}
    health: {}
    health_detail: {}
    high_watermark: {}
    kept_bytes: {}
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
        nfs_options: {}
        nfs_version: {}
        options: {}
        server: {}
    name: {}
    overcommitted_bytes: {}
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
    later:
      '[]': {}
    later_frees_bytes: {}
    over_bytes: {}
    warning: {}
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
        kept_files: {}
        reason: {}
        ref: {}
        until: {}
    later:
      '[]': {}
    later_frees_bytes: {}
    over_bytes: {}
    warning: {}
  cache rm:
    name: {}
  delete:
    deleted:
      '[]': {}
  diff:
    added: {}
    changed: {}
    changed_tables:
      '[]': {}
    changes:
      '[]':
        kind: {}
        new_size: {}
        old_size: {}
        path: {}
    new: {}
    next: {}
    not_compared: {}
    not_compared_paths:
      '[]': {}
    old: {}
    removed: {}
    tables:
      '[]': {}
    unhashed:
      '[]': {}
  evict:
    cache: {}
    ref: {}
    state: {}
  files:
    '[]':
      path: {}
      sha256: {}
      size: {}
  get:
    bytes: {}
    digest: {}
    fetched_bytes: {}
    files: {}
    kept: {}
    left_out: {}
    path: {}
    ref: {}
    removed: {}
    warnings:
      '[]': {}
    written: {}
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
    warnings:
      '[]': {}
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
        recipe:
          include:
            '[]': {}
        recipe_text: {}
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
    advice: {}
    available: {}
    bytes: {}
    cache: {}
    cache_down: {}
    cache_problem: {}
    cluster: {}
    damaged: {}
    digest: {}
    error: {}
    fetched_bytes: {}
    files: {}
    hold: {}
    id: {}
    kept_bytes: {}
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
      nfs_options: {}
      nfs_version: {}
      options: {}
      server: {}
    nfs_url: {}
    packs: {}
    part: {}
    partial_path: {}
    path: {}
    pins:
      '[]': {}
    progress: {}
    ref: {}
    seed: {}
    stale_at: {}
    state: {}
  push:
    bytes: {}
    created: {}
    digest: {}
    excluded: {}
    files: {}
    merged: {}
    parent: {}
    ref: {}
    sent_bytes: {}
    skipped: {}
    skipped_paths:
      '[]': {}
    warning: {}
    warnings:
      '[]': {}
  rename:
    dataset: {}
    former_names:
      '[]': {}
  replicate:
    '[]':
      advice: {}
      available: {}
      bytes: {}
      cache: {}
      cache_down: {}
      cache_problem: {}
      cluster: {}
      damaged: {}
      digest: {}
      error: {}
      fetched_bytes: {}
      files: {}
      hold: {}
      id: {}
      kept_bytes: {}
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
        nfs_options: {}
        nfs_version: {}
        options: {}
        server: {}
      nfs_url: {}
      packs: {}
      part: {}
      partial_path: {}
      path: {}
      pins:
        '[]': {}
      progress: {}
      ref: {}
      seed: {}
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
  s3-keys create:
    access_key_id: {}
    created_at: {}
    endpoint: {}
    expires_at: {}
    last_used_at: {}
    name: {}
    secret_access_key: {}
    user: {}
  s3-keys rm:
    access_key_id: {}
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
    keys_expire_at: {}
    name: {}
    region: {}
    requester_pays: {}
    url: {}
    via: {}
    warnings:
      '[]': {}
  source rm:
    name: {}
  source set:
    bandwidth_limit: {}
    caches:
      '[]': {}
    credentials: {}
    endpoint: {}
    keys_expire_at: {}
    name: {}
    region: {}
    requester_pays: {}
    url: {}
    via: {}
    warnings:
      '[]': {}
  source test:
    checks:
      '[]':
        detail: {}
        ok: {}
        subject: {}
    detail: {}
    source: {}
  split:
    '[]':
      bytes: {}
      classes: {}
      classes_by: {}
      created: {}
      dataset: {}
      digest: {}
      file_columns:
        '[]': {}
      files: {}
      ref: {}
      rows: {}
      samples: {}
      share: {}
      skipped: {}
      skipped_paths:
        '[]': {}
      warning: {}
      warnings:
        '[]': {}
  split --dry-run:
    '[]':
      bytes: {}
      classes: {}
      classes_by: {}
      dataset: {}
      file_columns:
        '[]': {}
      files: {}
      rows: {}
      samples: {}
      share: {}
      warning: {}
      warnings:
        '[]': {}
  status:
    '[]':
      advice: {}
      available: {}
      bytes: {}
      cache: {}
      cache_down: {}
      cache_problem: {}
      cluster: {}
      damaged: {}
      digest: {}
      error: {}
      fetched_bytes: {}
      files: {}
      hold: {}
      id: {}
      kept_bytes: {}
      last_copy: {}
      last_used_at: {}
      may_go_early: {}
      mount:
        cache_id: {}
        cluster: {}
        command: {}
        export: {}
        folder: {}
        fstab: {}
        nfs: {}
        nfs_options: {}
        nfs_version: {}
        options: {}
        server: {}
      nfs_url: {}
      packs: {}
      part: {}
      partial_path: {}
      path: {}
      pins:
        '[]': {}
      progress: {}
      ref: {}
      seed: {}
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
    warnings:
      '[]': {}
  sweep:
    '[]':
      cluster: {}
      data:
        train:
          advice: {}
          available: {}
          bytes: {}
          cache: {}
          cache_down: {}
          cache_problem: {}
          cluster: {}
          damaged: {}
          digest: {}
          error: {}
          fetched_bytes: {}
          files: {}
          hold: {}
          id: {}
          kept_bytes: {}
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
            nfs_options: {}
            nfs_version: {}
            options: {}
            server: {}
          nfs_url: {}
          packs: {}
          part: {}
          partial_path: {}
          path: {}
          pins:
            '[]': {}
          progress: {}
          ref: {}
          seed: {}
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
  undelete:
    '[]':
      bytes: {}
      created_at: {}
      created_by: {}
      digest: {}
      files: {}
      message: {}
      number: {}
      origin: {}
      protected_tags:
        '[]': {}
      ref: {}
      tags:
        '[]': {}
  unshare:
    cautions:
      '[]': {}
    dataset: {}
    dependents:
      '[]': {}
    group: {}
    public: {}
    readers: {}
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
    dependents:
      '[]': {}
    invitation_url: {}
    user:
      is_admin: {}
      is_service: {}
      roles:
        vision: {}
      username: {}
    warnings:
      '[]': {}
  user rm:
    dependents:
      '[]': {}
    team: {}
    username: {}
    warnings:
      '[]': {}
  verify:
    advice: {}
    cache: {}
    complete: {}
    damaged:
      '[]': {}
    damaged_packs: {}
    files: {}
    ref: {}
    repaired:
      '[]': {}
    repaired_packs: {}
  warm:
    advice: {}
    available: {}
    bytes: {}
    cache: {}
    cache_down: {}
    cache_problem: {}
    cluster: {}
    damaged: {}
    digest: {}
    error: {}
    fetched_bytes: {}
    files: {}
    hold: {}
    id: {}
    kept_bytes: {}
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
      nfs_options: {}
      nfs_version: {}
      options: {}
      server: {}
    nfs_url: {}
    packs: {}
    part: {}
    partial_path: {}
    path: {}
    pins:
      '[]': {}
    progress: {}
    ref: {}
    seed: {}
    stale_at: {}
    state: {}
  warm --dry-run:
    bytes: {}
    cache: {}
    disk_too_small: {}
    evict:
      '[]': {}
    fetched_bytes: {}
    frees_bytes: {}
    keep:
      '[]': {}
    later:
      '[]': {}
    later_frees_bytes: {}
    nfs_url: {}
    obstacle: {}
    over_bytes: {}
    packs_bytes: {}
    path: {}
    ref: {}
    seed: {}
    state: {}
    to_fetch_bytes: {}
    verdict: {}
    warning: {}
  webhook add:
    events:
      '[]': {}
    host: {}
    last_error: {}
    name: {}
    secret: {}
  webhook deliveries:
    '[]': {}
  webhook rm:
    name: {}
  where:
    '[]':
      bytes: {}
      cached_bytes: {}
      caches_down:
        '[]': {}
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
        dependents:
          '[]':
            is string: {}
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
  DELETE /api/v1/orphans/{}/:
    reply 200:
      application/json:
        can_take_over:
          is boolean: {}
        created_at:
          is string: {}
        detail:
          is string: {}
        id:
          is integer: {}
        kind:
          is string: {}
          value follow: {}
          value ownership: {}
          value pin: {}
          value rule: {}
          value run: {}
          value s3_key: {}
          value token: {}
        name:
          is string: {}
        user:
          is string: {}
  DELETE /api/v1/s3-keys/{}/:
    reply 204: {}
  DELETE /api/v1/sources/{}/:
    reply 204: {}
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
            keys_expire_at:
              is string: {}
            region:
              is string: {}
        credentials:
          is string: {}
        endpoint:
          is string: {}
        keys_expire_at:
          is string: {}
        name:
          is string: {}
        region:
          is string: {}
        requester_pays:
          is boolean: {}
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
            keys_expire_at:
              is string: {}
            region:
              is string: {}
        credentials:
          is string: {}
        dependents:
          '[]':
            is string: {}
        endpoint:
          is string: {}
        keys_expire_at:
          is string: {}
        name:
          is string: {}
        region:
          is string: {}
        requester_pays:
          is boolean: {}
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
            teams:
              '[]':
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
            capacity_warning:
              is string: {}
            checked_at:
              is string: {}
            disk_bytes:
              is integer: {}
            disk_free_bytes:
              is integer: {}
            disk_free_inodes:
              is integer: {}
            disk_inodes:
              is integer: {}
            disk_measured_at:
              is string: {}
            draining:
              is boolean: {}
            external:
              is boolean: {}
            free_bytes:
              is integer: {}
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
            kept_bytes:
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
                nfs_options:
                  is string: {}
                nfs_version:
                  is string: {}
                options:
                  is string: {}
                server:
                  is string: {}
            name:
              is string: {}
            overcommitted_bytes:
              is integer: {}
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
        capacity_warning:
          is string: {}
        checked_at:
          is string: {}
        disk_bytes:
          is integer: {}
        disk_free_bytes:
          is integer: {}
        disk_free_inodes:
          is integer: {}
        disk_inodes:
          is integer: {}
        disk_measured_at:
          is string: {}
        draining:
          is boolean: {}
        external:
          is boolean: {}
        free_bytes:
          is integer: {}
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
        kept_bytes:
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
            nfs_options:
              is string: {}
            nfs_version:
              is string: {}
            options:
              is string: {}
            server:
              is string: {}
        name:
          is string: {}
        overcommitted_bytes:
          is integer: {}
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
        kept_bytes:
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
  GET /api/v1/datasets/delete/:
    query dataset:
      (required): {}
    reply 200:
      application/json:
        dependents:
          '[]':
            is string: {}
  GET /api/v1/datasets/packing/:
    query dataset:
      (required): {}
    reply 200:
      application/json:
        dataset:
          is string: {}
        packed:
          is boolean: {}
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
    query archived: {}
    query limit: {}
    reply 200:
      application/json:
        next:
          is integer: {}
        results:
          '[]':
            archived_at:
              is string: {}
            cluster:
              is string: {}
            data:
              '{}':
                is string: {}
            missing:
              '{}':
                is string: {}
            name:
              is string: {}
            state:
              is string: {}
            warnings:
              '[]':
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
  GET /api/v1/orphans/:
    query after: {}
    query limit: {}
    reply 200:
      application/json:
        next:
          is integer: {}
        results:
          '[]':
            can_take_over:
              is boolean: {}
            created_at:
              is string: {}
            detail:
              is string: {}
            id:
              is integer: {}
            kind:
              is string: {}
              value follow: {}
              value ownership: {}
              value pin: {}
              value rule: {}
              value run: {}
              value s3_key: {}
              value token: {}
            name:
              is string: {}
            user:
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
            advice:
              is string: {}
            available:
              is boolean: {}
            bytes:
              is integer: {}
            cache:
              is string: {}
            cache_down:
              is boolean: {}
            cache_problem:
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
            kept_bytes:
              is integer: {}
            last_copy:
              is boolean: {}
            last_used_at:
              is string: {}
            may_go_early:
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
              nfs_options:
                is string: {}
              nfs_version:
                is string: {}
              options:
                is string: {}
              server:
                is string: {}
            nfs_url:
              is string: {}
            packs:
              bytes:
                is integer: {}
              damaged:
                is boolean: {}
              error:
                code:
                  is string: {}
                detail:
                  is string: {}
              files:
                is integer: {}
              path:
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
              state:
                is string: {}
                value building: {}
                value failed: {}
                value ready: {}
                value removing: {}
                value waiting: {}
            part:
              bytes:
                is integer: {}
              files:
                is integer: {}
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
            seed:
              cached_bytes:
                is integer: {}
              cached_files:
                is integer: {}
              done:
                is boolean: {}
              fetched_bytes:
                is integer: {}
              fetched_files:
                is integer: {}
              folder:
                is string: {}
              left_bytes:
                is integer: {}
              left_files:
                is integer: {}
              left_paths:
                '[]':
                  path:
                    is string: {}
                  reason:
                    is string: {}
              moved:
                is boolean: {}
              moved_bytes:
                is integer: {}
              moved_files:
                is integer: {}
              note:
                is string: {}
              taken_bytes:
                is integer: {}
              taken_files:
                is integer: {}
              unmoved_paths:
                '[]':
                  path:
                    is string: {}
                  reason:
                    is string: {}
            stale_at:
              is string: {}
            state:
              is string: {}
              value evicted: {}
              value evicting: {}
              value failed: {}
              value filling: {}
              value partial: {}
              value queued: {}
              value ready: {}
  GET /api/v1/placements/{}/:
    reply 200:
      application/json:
        advice:
          is string: {}
        available:
          is boolean: {}
        bytes:
          is integer: {}
        cache:
          is string: {}
        cache_down:
          is boolean: {}
        cache_problem:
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
        kept_bytes:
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
          nfs_options:
            is string: {}
          nfs_version:
            is string: {}
          options:
            is string: {}
          server:
            is string: {}
        nfs_url:
          is string: {}
        packs:
          bytes:
            is integer: {}
          damaged:
            is boolean: {}
          error:
            code:
              is string: {}
            detail:
              is string: {}
          files:
            is integer: {}
          path:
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
          state:
            is string: {}
            value building: {}
            value failed: {}
            value ready: {}
            value removing: {}
            value waiting: {}
        part:
          bytes:
            is integer: {}
          files:
            is integer: {}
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
        seed:
          cached_bytes:
            is integer: {}
          cached_files:
            is integer: {}
          done:
            is boolean: {}
          fetched_bytes:
            is integer: {}
          fetched_files:
            is integer: {}
          folder:
            is string: {}
          left_bytes:
            is integer: {}
          left_files:
            is integer: {}
          left_paths:
            '[]':
              path:
                is string: {}
              reason:
                is string: {}
          moved:
            is boolean: {}
          moved_bytes:
            is integer: {}
          moved_files:
            is integer: {}
          note:
            is string: {}
          taken_bytes:
            is integer: {}
          taken_files:
            is integer: {}
          unmoved_paths:
            '[]':
              path:
                is string: {}
              reason:
                is string: {}
        stale_at:
          is string: {}
        state:
          is string: {}
          value evicted: {}
          value evicting: {}
          value failed: {}
          value filling: {}
          value partial: {}
          value queued: {}
          value ready: {}
  GET /api/v1/prices/:
    query after: {}
    query limit: {}
    reply 200:
      application/json:
        next:
          is integer: {}
        results:
          '[]':
            currency:
              is string: {}
            egress_per_gb:
              is number: {}
            since:
              is string: {}
            storage_per_gb_month:
              is number: {}
  GET /api/v1/pushes/{}/commit/:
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
  GET /api/v1/report/:
    query by:
      value cache: {}
      value dataset: {}
      value team: {}
    query since: {}
    query until: {}
    reply 200:
      application/json:
        by:
          is string: {}
        currency:
          is string: {}
        prices:
          '[]':
            currency:
              is string: {}
            egress_per_gb:
              is number: {}
            since:
              is string: {}
            storage_per_gb_month:
              is number: {}
        rows:
          '[]':
            average_bytes:
              is integer: {}
            byte_hours:
              is number: {}
            cost:
              is number: {}
            egress_bytes:
              is integer: {}
            egress_cost:
              is number: {}
            fetched_bytes:
              is integer: {}
            hit_rate:
              is number: {}
            hits:
              is integer: {}
            misses:
              is integer: {}
            name:
              is string: {}
            removed:
              is boolean: {}
            saved_bytes:
              is integer: {}
            saved_cost:
              is number: {}
            storage_cost:
              is number: {}
            waited_seconds:
              is number: {}
        since:
          is string: {}
        total:
          average_bytes:
            is integer: {}
          byte_hours:
            is number: {}
          cost:
            is number: {}
          egress_bytes:
            is integer: {}
          egress_cost:
            is number: {}
          fetched_bytes:
            is integer: {}
          hit_rate:
            is number: {}
          hits:
            is integer: {}
          misses:
            is integer: {}
          name:
            is string: {}
          removed:
            is boolean: {}
          saved_bytes:
            is integer: {}
          saved_cost:
            is number: {}
          storage_cost:
            is number: {}
          waited_seconds:
            is number: {}
        until:
          is string: {}
  GET /api/v1/rules/:
    query after: {}
    query limit: {}
    reply 200:
      application/json:
        next:
          is integer: {}
        results:
          '[]':
            cache_down:
              is boolean: {}
            cancelled:
              is boolean: {}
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
    query cache: {}
    query dataset: {}
    query experiment: {}
    query leasing: {}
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
                advice:
                  is string: {}
                available:
                  is boolean: {}
                bytes:
                  is integer: {}
                cache:
                  is string: {}
                cache_down:
                  is boolean: {}
                cache_problem:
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
                kept_bytes:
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
                  nfs_options:
                    is string: {}
                  nfs_version:
                    is string: {}
                  options:
                    is string: {}
                  server:
                    is string: {}
                nfs_url:
                  is string: {}
                packs:
                  bytes:
                    is integer: {}
                  damaged:
                    is boolean: {}
                  error:
                    code:
                      is string: {}
                    detail:
                      is string: {}
                  files:
                    is integer: {}
                  path:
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
                  state:
                    is string: {}
                    value building: {}
                    value failed: {}
                    value ready: {}
                    value removing: {}
                    value waiting: {}
                part:
                  bytes:
                    is integer: {}
                  files:
                    is integer: {}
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
                seed:
                  cached_bytes:
                    is integer: {}
                  cached_files:
                    is integer: {}
                  done:
                    is boolean: {}
                  fetched_bytes:
                    is integer: {}
                  fetched_files:
                    is integer: {}
                  folder:
                    is string: {}
                  left_bytes:
                    is integer: {}
                  left_files:
                    is integer: {}
                  left_paths:
                    '[]':
                      path:
                        is string: {}
                      reason:
                        is string: {}
                  moved:
                    is boolean: {}
                  moved_bytes:
                    is integer: {}
                  moved_files:
                    is integer: {}
                  note:
                    is string: {}
                  taken_bytes:
                    is integer: {}
                  taken_files:
                    is integer: {}
                  unmoved_paths:
                    '[]':
                      path:
                        is string: {}
                      reason:
                        is string: {}
                stale_at:
                  is string: {}
                state:
                  is string: {}
                  value evicted: {}
                  value evicting: {}
                  value failed: {}
                  value filling: {}
                  value partial: {}
                  value queued: {}
                  value ready: {}
            error:
              code:
                is string: {}
              detail:
                is string: {}
              job:
                is integer: {}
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
            gave_up_after_seconds:
              is number: {}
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
            reads:
              advice:
                is string: {}
              blocked_share:
                is number: {}
              bytes:
                is integer: {}
              cache:
                bytes:
                  is integer: {}
                files:
                  is integer: {}
              files:
                is integer: {}
              lake:
                bytes:
                  is integer: {}
                files:
                  is integer: {}
              node:
                bytes:
                  is integer: {}
                files:
                  is integer: {}
              packed_files:
                is integer: {}
              whole_node:
                is boolean: {}
            signals:
              '[]':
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
            waiting:
              is boolean: {}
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
            advice:
              is string: {}
            available:
              is boolean: {}
            bytes:
              is integer: {}
            cache:
              is string: {}
            cache_down:
              is boolean: {}
            cache_problem:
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
            kept_bytes:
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
              nfs_options:
                is string: {}
              nfs_version:
                is string: {}
              options:
                is string: {}
              server:
                is string: {}
            nfs_url:
              is string: {}
            packs:
              bytes:
                is integer: {}
              damaged:
                is boolean: {}
              error:
                code:
                  is string: {}
                detail:
                  is string: {}
              files:
                is integer: {}
              path:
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
              state:
                is string: {}
                value building: {}
                value failed: {}
                value ready: {}
                value removing: {}
                value waiting: {}
            part:
              bytes:
                is integer: {}
              files:
                is integer: {}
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
            seed:
              cached_bytes:
                is integer: {}
              cached_files:
                is integer: {}
              done:
                is boolean: {}
              fetched_bytes:
                is integer: {}
              fetched_files:
                is integer: {}
              folder:
                is string: {}
              left_bytes:
                is integer: {}
              left_files:
                is integer: {}
              left_paths:
                '[]':
                  path:
                    is string: {}
                  reason:
                    is string: {}
              moved:
                is boolean: {}
              moved_bytes:
                is integer: {}
              moved_files:
                is integer: {}
              note:
                is string: {}
              taken_bytes:
                is integer: {}
              taken_files:
                is integer: {}
              unmoved_paths:
                '[]':
                  path:
                    is string: {}
                  reason:
                    is string: {}
            stale_at:
              is string: {}
            state:
              is string: {}
              value evicted: {}
              value evicting: {}
              value failed: {}
              value filling: {}
              value partial: {}
              value queued: {}
              value ready: {}
        error:
          code:
            is string: {}
          detail:
            is string: {}
          job:
            is integer: {}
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
        gave_up_after_seconds:
          is number: {}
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
        reads:
          advice:
            is string: {}
          blocked_share:
            is number: {}
          bytes:
            is integer: {}
          cache:
            bytes:
              is integer: {}
            files:
              is integer: {}
          files:
            is integer: {}
          lake:
            bytes:
              is integer: {}
            files:
              is integer: {}
          node:
            bytes:
              is integer: {}
            files:
              is integer: {}
          packed_files:
            is integer: {}
          whole_node:
            is boolean: {}
        signals:
          '[]':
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
        waiting:
          is boolean: {}
  GET /api/v1/s3-keys/:
    query after: {}
    query limit: {}
    reply 200:
      application/json:
        next:
          is integer: {}
        results:
          '[]':
            access_key_id:
              is string: {}
            created_at:
              is string: {}
            expires_at:
              is string: {}
            last_used_at:
              is string: {}
            name:
              is string: {}
            user:
              is string: {}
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
                keys_expire_at:
                  is string: {}
                region:
                  is string: {}
            credentials:
              is string: {}
            endpoint:
              is string: {}
            keys_expire_at:
              is string: {}
            name:
              is string: {}
            region:
              is string: {}
            requester_pays:
              is boolean: {}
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
            protected_tags:
              '[]':
                is string: {}
            ref:
              is string: {}
            tags:
              '[]':
                is string: {}
  GET /api/v1/versions/delete/:
    query ref:
      (required): {}
    reply 200:
      application/json:
        dependents:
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
        changed_tables:
          '[]':
            is string: {}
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
        not_compared:
          is integer: {}
        not_compared_paths:
          '[]':
            is string: {}
        old:
          is string: {}
        removed:
          is integer: {}
        unhashed:
          '[]':
            is string: {}
  GET /api/v1/versions/diff/rows/:
    query key: {}
    query new:
      (required): {}
    query old:
      (required): {}
    query path:
      (required): {}
    reply 200:
      application/json:
        added:
          is integer: {}
        added_columns:
          '[]':
            is string: {}
        changed:
          is integer: {}
        columns:
          '[]':
            is string: {}
        key:
          is string: {}
        path:
          is string: {}
        problem:
          is string: {}
        removed:
          is integer: {}
        removed_columns:
          '[]':
            is string: {}
        rows:
          '[]':
            kind:
              is string: {}
              value added: {}
              value changed: {}
              value removed: {}
            new:
              '[]':
                is string: {}
            old:
              '[]':
                is string: {}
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
  GET /api/v1/versions/files/checksums/:
    query page: {}
    query ref:
      (required): {}
    reply 200:
      application/json:
        files:
          '[]':
            '[]': {}
        next:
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
    query offset: {}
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
        has_more:
          is boolean: {}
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
              value revert: {}
              value run: {}
              value subset: {}
            parent:
              is string: {}
            recipe: {}
            recipe_text:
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
                advice:
                  is string: {}
                available:
                  is boolean: {}
                bytes:
                  is integer: {}
                cache:
                  is string: {}
                cache_down:
                  is boolean: {}
                cache_problem:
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
                kept_bytes:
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
                  nfs_options:
                    is string: {}
                  nfs_version:
                    is string: {}
                  options:
                    is string: {}
                  server:
                    is string: {}
                nfs_url:
                  is string: {}
                packs:
                  bytes:
                    is integer: {}
                  damaged:
                    is boolean: {}
                  error:
                    code:
                      is string: {}
                    detail:
                      is string: {}
                  files:
                    is integer: {}
                  path:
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
                  state:
                    is string: {}
                    value building: {}
                    value failed: {}
                    value ready: {}
                    value removing: {}
                    value waiting: {}
                part:
                  bytes:
                    is integer: {}
                  files:
                    is integer: {}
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
                seed:
                  cached_bytes:
                    is integer: {}
                  cached_files:
                    is integer: {}
                  done:
                    is boolean: {}
                  fetched_bytes:
                    is integer: {}
                  fetched_files:
                    is integer: {}
                  folder:
                    is string: {}
                  left_bytes:
                    is integer: {}
                  left_files:
                    is integer: {}
                  left_paths:
                    '[]':
                      path:
                        is string: {}
                      reason:
                        is string: {}
                  moved:
                    is boolean: {}
                  moved_bytes:
                    is integer: {}
                  moved_files:
                    is integer: {}
                  note:
                    is string: {}
                  taken_bytes:
                    is integer: {}
                  taken_files:
                    is integer: {}
                  unmoved_paths:
                    '[]':
                      path:
                        is string: {}
                      reason:
                        is string: {}
                stale_at:
                  is string: {}
                state:
                  is string: {}
                  value evicted: {}
                  value evicting: {}
                  value failed: {}
                  value filling: {}
                  value partial: {}
                  value queued: {}
                  value ready: {}
            error:
              code:
                is string: {}
              detail:
                is string: {}
              job:
                is integer: {}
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
            gave_up_after_seconds:
              is number: {}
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
            reads:
              advice:
                is string: {}
              blocked_share:
                is number: {}
              bytes:
                is integer: {}
              cache:
                bytes:
                  is integer: {}
                files:
                  is integer: {}
              files:
                is integer: {}
              lake:
                bytes:
                  is integer: {}
                files:
                  is integer: {}
              node:
                bytes:
                  is integer: {}
                files:
                  is integer: {}
              packed_files:
                is integer: {}
              whole_node:
                is boolean: {}
            signals:
              '[]':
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
            waiting:
              is boolean: {}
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
            nfs_options:
              is string: {}
            nfs_version:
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
        protected_tags:
          '[]':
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
  GET /api/v1/webhooks/{}/deliveries/:
    query after: {}
    query limit: {}
    reply 200:
      application/json:
        next:
          is integer: {}
        results:
          '[]':
            at:
              is string: {}
            attempted_at:
              is string: {}
            attempts:
              is integer: {}
            error:
              is string: {}
            event:
              is string: {}
            http_status:
              is integer: {}
            id:
              is string: {}
            status:
              is string: {}
              value delivered: {}
              value failed: {}
              value retrying: {}
            text:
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
    body nfs_options:
      is string: {}
    body nfs_version:
      is string: {}
    body stale_after:
      is string: {}
    body trusted:
      is boolean: {}
    reply 200:
      application/json:
        capacity_bytes:
          is integer: {}
        capacity_warning:
          is string: {}
        checked_at:
          is string: {}
        disk_bytes:
          is integer: {}
        disk_free_bytes:
          is integer: {}
        disk_free_inodes:
          is integer: {}
        disk_inodes:
          is integer: {}
        disk_measured_at:
          is string: {}
        draining:
          is boolean: {}
        external:
          is boolean: {}
        free_bytes:
          is integer: {}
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
        kept_bytes:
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
            nfs_options:
              is string: {}
            nfs_version:
              is string: {}
            options:
              is string: {}
            server:
              is string: {}
        name:
          is string: {}
        overcommitted_bytes:
          is integer: {}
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
    body keys_expire_at:
      is string: {}
    body new_name:
      is string: {}
    body region:
      is string: {}
    body requester_pays:
      is boolean: {}
    body url:
      is string: {}
    body via:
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
            keys_expire_at:
              is string: {}
            region:
              is string: {}
        credentials:
          is string: {}
        endpoint:
          is string: {}
        keys_expire_at:
          is string: {}
        name:
          is string: {}
        region:
          is string: {}
        requester_pays:
          is boolean: {}
        url:
          is string: {}
        via:
          is string: {}
        warnings:
          '[]':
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
    body keys_expire_at:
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
            keys_expire_at:
              is string: {}
            region:
              is string: {}
        credentials:
          is string: {}
        endpoint:
          is string: {}
        keys_expire_at:
          is string: {}
        name:
          is string: {}
        region:
          is string: {}
        requester_pays:
          is boolean: {}
        url:
          is string: {}
        via:
          is string: {}
        warnings:
          '[]':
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
    body dry_run:
      is boolean: {}
    body hand_to:
      is string: {}
    body is_admin:
      (required): {}
      is boolean: {}
    reply 200:
      application/json:
        dependents:
          '[]':
            effect:
              is string: {}
            handed_over:
              is boolean: {}
            kind:
              is string: {}
              value follow: {}
              value ownership: {}
              value pin: {}
              value rule: {}
              value run: {}
              value s3_key: {}
              value token: {}
            movable:
              is boolean: {}
            name:
              is string: {}
            orphaned:
              is boolean: {}
        is_admin:
          is boolean: {}
        is_service:
          is boolean: {}
        roles:
          '{}':
            is string: {}
        username:
          is string: {}
        warnings:
          '[]':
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
    body nfs_options:
      is string: {}
    body nfs_version:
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
          capacity_warning:
            is string: {}
          checked_at:
            is string: {}
          disk_bytes:
            is integer: {}
          disk_free_bytes:
            is integer: {}
          disk_free_inodes:
            is integer: {}
          disk_inodes:
            is integer: {}
          disk_measured_at:
            is string: {}
          draining:
            is boolean: {}
          external:
            is boolean: {}
          free_bytes:
            is integer: {}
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
          kept_bytes:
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
              nfs_options:
                is string: {}
              nfs_version:
                is string: {}
              options:
                is string: {}
              server:
                is string: {}
          name:
            is string: {}
          overcommitted_bytes:
            is integer: {}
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
  POST /api/v1/caches/{}/advise/:
    body capacities:
      '[]':
        is string: {}
    body since:
      is string: {}
    body stale_afters:
      '[]':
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
  POST /api/v1/caches/{}/marker/:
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
    body quota:
      size:
        (required): {}
        is string: {}
      team:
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
        dependents:
          '[]':
            is string: {}
  POST /api/v1/datasets/rename/:
    body dataset:
      (required): {}
      is string: {}
    body new_name:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        dataset:
          is string: {}
        former_names:
          '[]':
            is string: {}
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
        dependents:
          '[]':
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
        readers:
          is string: {}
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
        archived_at:
          is string: {}
        cluster:
          is string: {}
        data:
          '{}':
            is string: {}
        missing:
          '{}':
            is string: {}
        name:
          is string: {}
        state:
          is string: {}
        warnings:
          '[]':
            is string: {}
  POST /api/v1/experiments/archive/:
    body name:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        archived_at:
          is string: {}
        cluster:
          is string: {}
        data:
          '{}':
            is string: {}
        missing:
          '{}':
            is string: {}
        name:
          is string: {}
        state:
          is string: {}
        warnings:
          '[]':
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
        archived_at:
          is string: {}
        cluster:
          is string: {}
        data:
          '{}':
            is string: {}
        missing:
          '{}':
            is string: {}
        name:
          is string: {}
        state:
          is string: {}
        warnings:
          '[]':
            is string: {}
  POST /api/v1/experiments/rename/:
    body free_old_names:
      is boolean: {}
    body name:
      (required): {}
      is string: {}
    body new_name:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        archived_at:
          is string: {}
        cluster:
          is string: {}
        data:
          '{}':
            is string: {}
        missing:
          '{}':
            is string: {}
        name:
          is string: {}
        state:
          is string: {}
        warnings:
          '[]':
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
                advice:
                  is string: {}
                available:
                  is boolean: {}
                bytes:
                  is integer: {}
                cache:
                  is string: {}
                cache_down:
                  is boolean: {}
                cache_problem:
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
                kept_bytes:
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
                  nfs_options:
                    is string: {}
                  nfs_version:
                    is string: {}
                  options:
                    is string: {}
                  server:
                    is string: {}
                nfs_url:
                  is string: {}
                packs:
                  bytes:
                    is integer: {}
                  damaged:
                    is boolean: {}
                  error:
                    code:
                      is string: {}
                    detail:
                      is string: {}
                  files:
                    is integer: {}
                  path:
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
                  state:
                    is string: {}
                    value building: {}
                    value failed: {}
                    value ready: {}
                    value removing: {}
                    value waiting: {}
                part:
                  bytes:
                    is integer: {}
                  files:
                    is integer: {}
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
                seed:
                  cached_bytes:
                    is integer: {}
                  cached_files:
                    is integer: {}
                  done:
                    is boolean: {}
                  fetched_bytes:
                    is integer: {}
                  fetched_files:
                    is integer: {}
                  folder:
                    is string: {}
                  left_bytes:
                    is integer: {}
                  left_files:
                    is integer: {}
                  left_paths:
                    '[]':
                      path:
                        is string: {}
                      reason:
                        is string: {}
                  moved:
                    is boolean: {}
                  moved_bytes:
                    is integer: {}
                  moved_files:
                    is integer: {}
                  note:
                    is string: {}
                  taken_bytes:
                    is integer: {}
                  taken_files:
                    is integer: {}
                  unmoved_paths:
                    '[]':
                      path:
                        is string: {}
                      reason:
                        is string: {}
                stale_at:
                  is string: {}
                state:
                  is string: {}
                  value evicted: {}
                  value evicting: {}
                  value failed: {}
                  value filling: {}
                  value partial: {}
                  value queued: {}
                  value ready: {}
            experiment:
              is string: {}
  POST /api/v1/experiments/unarchive/:
    body name:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        archived_at:
          is string: {}
        cluster:
          is string: {}
        data:
          '{}':
            is string: {}
        missing:
          '{}':
            is string: {}
        name:
          is string: {}
        state:
          is string: {}
        warnings:
          '[]':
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
        archived_at:
          is string: {}
        cluster:
          is string: {}
        data:
          '{}':
            is string: {}
        missing:
          '{}':
            is string: {}
        name:
          is string: {}
        state:
          is string: {}
        warnings:
          '[]':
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
    body extract:
      is boolean: {}
    body follow:
      is string: {}
    body include:
      '[]':
        is string: {}
    body link_column:
      is string: {}
    body links:
      is string: {}
    body links_url:
      is string: {}
    body message:
      is string: {}
    body name_column:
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
  POST /api/v1/orphans/{}/take-over/:
    header Idempotency-Key: {}
    reply 200:
      application/json:
        can_take_over:
          is boolean: {}
        created_at:
          is string: {}
        detail:
          is string: {}
        id:
          is integer: {}
        kind:
          is string: {}
          value follow: {}
          value ownership: {}
          value pin: {}
          value rule: {}
          value run: {}
          value s3_key: {}
          value token: {}
        name:
          is string: {}
        user:
          is string: {}
  POST /api/v1/placements/:
    body cache:
      is string: {}
    body cluster:
      is string: {}
    body move:
      is boolean: {}
    body packed:
      is boolean: {}
    body ref:
      (required): {}
      is string: {}
    body seed:
      is string: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        advice:
          is string: {}
        available:
          is boolean: {}
        bytes:
          is integer: {}
        cache:
          is string: {}
        cache_down:
          is boolean: {}
        cache_problem:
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
        kept_bytes:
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
          nfs_options:
            is string: {}
          nfs_version:
            is string: {}
          options:
            is string: {}
          server:
            is string: {}
        nfs_url:
          is string: {}
        packs:
          bytes:
            is integer: {}
          damaged:
            is boolean: {}
          error:
            code:
              is string: {}
            detail:
              is string: {}
          files:
            is integer: {}
          path:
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
          state:
            is string: {}
            value building: {}
            value failed: {}
            value ready: {}
            value removing: {}
            value waiting: {}
        part:
          bytes:
            is integer: {}
          files:
            is integer: {}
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
        seed:
          cached_bytes:
            is integer: {}
          cached_files:
            is integer: {}
          done:
            is boolean: {}
          fetched_bytes:
            is integer: {}
          fetched_files:
            is integer: {}
          folder:
            is string: {}
          left_bytes:
            is integer: {}
          left_files:
            is integer: {}
          left_paths:
            '[]':
              path:
                is string: {}
              reason:
                is string: {}
          moved:
            is boolean: {}
          moved_bytes:
            is integer: {}
          moved_files:
            is integer: {}
          note:
            is string: {}
          taken_bytes:
            is integer: {}
          taken_files:
            is integer: {}
          unmoved_paths:
            '[]':
              path:
                is string: {}
              reason:
                is string: {}
        stale_at:
          is string: {}
        state:
          is string: {}
          value evicted: {}
          value evicting: {}
          value failed: {}
          value filling: {}
          value partial: {}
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
        advice:
          is string: {}
        available:
          is boolean: {}
        bytes:
          is integer: {}
        cache:
          is string: {}
        cache_down:
          is boolean: {}
        cache_problem:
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
        kept_bytes:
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
          nfs_options:
            is string: {}
          nfs_version:
            is string: {}
          options:
            is string: {}
          server:
            is string: {}
        nfs_url:
          is string: {}
        packs:
          bytes:
            is integer: {}
          damaged:
            is boolean: {}
          error:
            code:
              is string: {}
            detail:
              is string: {}
          files:
            is integer: {}
          path:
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
          state:
            is string: {}
            value building: {}
            value failed: {}
            value ready: {}
            value removing: {}
            value waiting: {}
        part:
          bytes:
            is integer: {}
          files:
            is integer: {}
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
        seed:
          cached_bytes:
            is integer: {}
          cached_files:
            is integer: {}
          done:
            is boolean: {}
          fetched_bytes:
            is integer: {}
          fetched_files:
            is integer: {}
          folder:
            is string: {}
          left_bytes:
            is integer: {}
          left_files:
            is integer: {}
          left_paths:
            '[]':
              path:
                is string: {}
              reason:
                is string: {}
          moved:
            is boolean: {}
          moved_bytes:
            is integer: {}
          moved_files:
            is integer: {}
          note:
            is string: {}
          taken_bytes:
            is integer: {}
          taken_files:
            is integer: {}
          unmoved_paths:
            '[]':
              path:
                is string: {}
              reason:
                is string: {}
        stale_at:
          is string: {}
        state:
          is string: {}
          value evicted: {}
          value evicting: {}
          value failed: {}
          value filling: {}
          value partial: {}
          value queued: {}
          value ready: {}
  POST /api/v1/placements/evict/:
    body cache:
      is string: {}
    body cluster:
      is string: {}
    body force:
      is boolean: {}
    body packs:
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
        advice:
          is string: {}
        available:
          is boolean: {}
        bytes:
          is integer: {}
        cache:
          is string: {}
        cache_down:
          is boolean: {}
        cache_problem:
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
        kept_bytes:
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
          nfs_options:
            is string: {}
          nfs_version:
            is string: {}
          options:
            is string: {}
          server:
            is string: {}
        nfs_url:
          is string: {}
        packs:
          bytes:
            is integer: {}
          damaged:
            is boolean: {}
          error:
            code:
              is string: {}
            detail:
              is string: {}
          files:
            is integer: {}
          path:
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
          state:
            is string: {}
            value building: {}
            value failed: {}
            value ready: {}
            value removing: {}
            value waiting: {}
        part:
          bytes:
            is integer: {}
          files:
            is integer: {}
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
        seed:
          cached_bytes:
            is integer: {}
          cached_files:
            is integer: {}
          done:
            is boolean: {}
          fetched_bytes:
            is integer: {}
          fetched_files:
            is integer: {}
          folder:
            is string: {}
          left_bytes:
            is integer: {}
          left_files:
            is integer: {}
          left_paths:
            '[]':
              path:
                is string: {}
              reason:
                is string: {}
          moved:
            is boolean: {}
          moved_bytes:
            is integer: {}
          moved_files:
            is integer: {}
          note:
            is string: {}
          taken_bytes:
            is integer: {}
          taken_files:
            is integer: {}
          unmoved_paths:
            '[]':
              path:
                is string: {}
              reason:
                is string: {}
        stale_at:
          is string: {}
        state:
          is string: {}
          value evicted: {}
          value evicting: {}
          value failed: {}
          value filling: {}
          value partial: {}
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
        advice:
          is string: {}
        available:
          is boolean: {}
        bytes:
          is integer: {}
        cache:
          is string: {}
        cache_down:
          is boolean: {}
        cache_problem:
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
        kept_bytes:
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
          nfs_options:
            is string: {}
          nfs_version:
            is string: {}
          options:
            is string: {}
          server:
            is string: {}
        nfs_url:
          is string: {}
        packs:
          bytes:
            is integer: {}
          damaged:
            is boolean: {}
          error:
            code:
              is string: {}
            detail:
              is string: {}
          files:
            is integer: {}
          path:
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
          state:
            is string: {}
            value building: {}
            value failed: {}
            value ready: {}
            value removing: {}
            value waiting: {}
        part:
          bytes:
            is integer: {}
          files:
            is integer: {}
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
        seed:
          cached_bytes:
            is integer: {}
          cached_files:
            is integer: {}
          done:
            is boolean: {}
          fetched_bytes:
            is integer: {}
          fetched_files:
            is integer: {}
          folder:
            is string: {}
          left_bytes:
            is integer: {}
          left_files:
            is integer: {}
          left_paths:
            '[]':
              path:
                is string: {}
              reason:
                is string: {}
          moved:
            is boolean: {}
          moved_bytes:
            is integer: {}
          moved_files:
            is integer: {}
          note:
            is string: {}
          taken_bytes:
            is integer: {}
          taken_files:
            is integer: {}
          unmoved_paths:
            '[]':
              path:
                is string: {}
              reason:
                is string: {}
        stale_at:
          is string: {}
        state:
          is string: {}
          value evicted: {}
          value evicting: {}
          value failed: {}
          value filling: {}
          value partial: {}
          value queued: {}
          value ready: {}
  POST /api/v1/placements/preview/:
    body cache:
      is string: {}
    body cluster:
      is string: {}
    body move:
      is boolean: {}
    body packed:
      is boolean: {}
    body ref:
      (required): {}
      is string: {}
    body seed:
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
            advice:
              is string: {}
            available:
              is boolean: {}
            bytes:
              is integer: {}
            cache:
              is string: {}
            cache_down:
              is boolean: {}
            cache_problem:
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
            kept_bytes:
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
              nfs_options:
                is string: {}
              nfs_version:
                is string: {}
              options:
                is string: {}
              server:
                is string: {}
            nfs_url:
              is string: {}
            packs:
              bytes:
                is integer: {}
              damaged:
                is boolean: {}
              error:
                code:
                  is string: {}
                detail:
                  is string: {}
              files:
                is integer: {}
              path:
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
              state:
                is string: {}
                value building: {}
                value failed: {}
                value ready: {}
                value removing: {}
                value waiting: {}
            part:
              bytes:
                is integer: {}
              files:
                is integer: {}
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
            seed:
              cached_bytes:
                is integer: {}
              cached_files:
                is integer: {}
              done:
                is boolean: {}
              fetched_bytes:
                is integer: {}
              fetched_files:
                is integer: {}
              folder:
                is string: {}
              left_bytes:
                is integer: {}
              left_files:
                is integer: {}
              left_paths:
                '[]':
                  path:
                    is string: {}
                  reason:
                    is string: {}
              moved:
                is boolean: {}
              moved_bytes:
                is integer: {}
              moved_files:
                is integer: {}
              note:
                is string: {}
              taken_bytes:
                is integer: {}
              taken_files:
                is integer: {}
              unmoved_paths:
                '[]':
                  path:
                    is string: {}
                  reason:
                    is string: {}
            stale_at:
              is string: {}
            state:
              is string: {}
              value evicted: {}
              value evicting: {}
              value failed: {}
              value filling: {}
              value partial: {}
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
        advice:
          is string: {}
        available:
          is boolean: {}
        bytes:
          is integer: {}
        cache:
          is string: {}
        cache_down:
          is boolean: {}
        cache_problem:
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
        kept_bytes:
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
          nfs_options:
            is string: {}
          nfs_version:
            is string: {}
          options:
            is string: {}
          server:
            is string: {}
        nfs_url:
          is string: {}
        packs:
          bytes:
            is integer: {}
          damaged:
            is boolean: {}
          error:
            code:
              is string: {}
            detail:
              is string: {}
          files:
            is integer: {}
          path:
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
          state:
            is string: {}
            value building: {}
            value failed: {}
            value ready: {}
            value removing: {}
            value waiting: {}
        part:
          bytes:
            is integer: {}
          files:
            is integer: {}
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
        seed:
          cached_bytes:
            is integer: {}
          cached_files:
            is integer: {}
          done:
            is boolean: {}
          fetched_bytes:
            is integer: {}
          fetched_files:
            is integer: {}
          folder:
            is string: {}
          left_bytes:
            is integer: {}
          left_files:
            is integer: {}
          left_paths:
            '[]':
              path:
                is string: {}
              reason:
                is string: {}
          moved:
            is boolean: {}
          moved_bytes:
            is integer: {}
          moved_files:
            is integer: {}
          note:
            is string: {}
          taken_bytes:
            is integer: {}
          taken_files:
            is integer: {}
          unmoved_paths:
            '[]':
              path:
                is string: {}
              reason:
                is string: {}
        stale_at:
          is string: {}
        state:
          is string: {}
          value evicted: {}
          value evicting: {}
          value failed: {}
          value filling: {}
          value partial: {}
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
            caches_down:
              '[]':
                is string: {}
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
                  value partial: {}
                  value queued: {}
                  value ready: {}
  POST /api/v1/prices/:
    body currency:
      is string: {}
    body egress:
      is string: {}
    body since:
      is string: {}
    body storage:
      is string: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        currency:
          is string: {}
        egress_per_gb:
          is number: {}
        since:
          is string: {}
        storage_per_gb_month:
          is number: {}
  POST /api/v1/pushes/:
    body base:
      is string: {}
    body dataset:
      (required): {}
      is string: {}
    body if_latest:
      is boolean: {}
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
      file_columns:
        '[]':
          is string: {}
      group_by:
        is string: {}
      include:
        '[]':
          is string: {}
      pair_by:
        is string: {}
      sample:
        is string: {}
      seed:
        is integer: {}
      shared:
        '[]':
          is string: {}
      split:
        is string: {}
      stratify:
        is boolean: {}
      stratify_by:
        is string: {}
      table:
        is string: {}
      where:
        '[]':
          is string: {}
    body working_copy:
      digest:
        (required): {}
        is string: {}
      force:
        is boolean: {}
      ref:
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
            cache_down:
              is boolean: {}
            cancelled:
              is boolean: {}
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
    body cache_up_to:
      is string: {}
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
    body launch:
      is string: {}
    body lease:
      is string: {}
    body like:
      is integer: {}
    body mounted:
      '[]':
        is string: {}
    body nodes:
      is integer: {}
    body outputs:
      '{}':
        is string: {}
    body params:
      '{}':
        is string: {}
    body rank:
      is string: {}
    body restarts:
      is integer: {}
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
            advice:
              is string: {}
            available:
              is boolean: {}
            bytes:
              is integer: {}
            cache:
              is string: {}
            cache_down:
              is boolean: {}
            cache_problem:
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
            kept_bytes:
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
              nfs_options:
                is string: {}
              nfs_version:
                is string: {}
              options:
                is string: {}
              server:
                is string: {}
            nfs_url:
              is string: {}
            packs:
              bytes:
                is integer: {}
              damaged:
                is boolean: {}
              error:
                code:
                  is string: {}
                detail:
                  is string: {}
              files:
                is integer: {}
              path:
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
              state:
                is string: {}
                value building: {}
                value failed: {}
                value ready: {}
                value removing: {}
                value waiting: {}
            part:
              bytes:
                is integer: {}
              files:
                is integer: {}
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
            seed:
              cached_bytes:
                is integer: {}
              cached_files:
                is integer: {}
              done:
                is boolean: {}
              fetched_bytes:
                is integer: {}
              fetched_files:
                is integer: {}
              folder:
                is string: {}
              left_bytes:
                is integer: {}
              left_files:
                is integer: {}
              left_paths:
                '[]':
                  path:
                    is string: {}
                  reason:
                    is string: {}
              moved:
                is boolean: {}
              moved_bytes:
                is integer: {}
              moved_files:
                is integer: {}
              note:
                is string: {}
              taken_bytes:
                is integer: {}
              taken_files:
                is integer: {}
              unmoved_paths:
                '[]':
                  path:
                    is string: {}
                  reason:
                    is string: {}
            stale_at:
              is string: {}
            state:
              is string: {}
              value evicted: {}
              value evicting: {}
              value failed: {}
              value filling: {}
              value partial: {}
              value queued: {}
              value ready: {}
        error:
          code:
            is string: {}
          detail:
            is string: {}
          job:
            is integer: {}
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
        gave_up_after_seconds:
          is number: {}
        git_commit:
          is string: {}
        git_dirty:
          is boolean: {}
        heartbeat_seconds:
          is number: {}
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
        reads:
          advice:
            is string: {}
          blocked_share:
            is number: {}
          bytes:
            is integer: {}
          cache:
            bytes:
              is integer: {}
            files:
              is integer: {}
          files:
            is integer: {}
          lake:
            bytes:
              is integer: {}
            files:
              is integer: {}
          node:
            bytes:
              is integer: {}
            files:
              is integer: {}
          packed_files:
            is integer: {}
          whole_node:
            is boolean: {}
        signals:
          '[]':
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
        waiting:
          is boolean: {}
  POST /api/v1/runs/reuse/:
    body data:
      '{}':
        is string: {}
    body experiment:
      is string: {}
    body fingerprint:
      (required): {}
      is string: {}
    body like:
      is integer: {}
    body nodes:
      is integer: {}
    body outputs:
      '{}':
        is string: {}
    reply 200:
      application/json:
        outputs:
          '{}':
            is string: {}
        reverted:
          '[]':
            is string: {}
        run:
          is integer: {}
  POST /api/v1/runs/{}/end/:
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
            advice:
              is string: {}
            available:
              is boolean: {}
            bytes:
              is integer: {}
            cache:
              is string: {}
            cache_down:
              is boolean: {}
            cache_problem:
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
            kept_bytes:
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
              nfs_options:
                is string: {}
              nfs_version:
                is string: {}
              options:
                is string: {}
              server:
                is string: {}
            nfs_url:
              is string: {}
            packs:
              bytes:
                is integer: {}
              damaged:
                is boolean: {}
              error:
                code:
                  is string: {}
                detail:
                  is string: {}
              files:
                is integer: {}
              path:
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
              state:
                is string: {}
                value building: {}
                value failed: {}
                value ready: {}
                value removing: {}
                value waiting: {}
            part:
              bytes:
                is integer: {}
              files:
                is integer: {}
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
            seed:
              cached_bytes:
                is integer: {}
              cached_files:
                is integer: {}
              done:
                is boolean: {}
              fetched_bytes:
                is integer: {}
              fetched_files:
                is integer: {}
              folder:
                is string: {}
              left_bytes:
                is integer: {}
              left_files:
                is integer: {}
              left_paths:
                '[]':
                  path:
                    is string: {}
                  reason:
                    is string: {}
              moved:
                is boolean: {}
              moved_bytes:
                is integer: {}
              moved_files:
                is integer: {}
              note:
                is string: {}
              taken_bytes:
                is integer: {}
              taken_files:
                is integer: {}
              unmoved_paths:
                '[]':
                  path:
                    is string: {}
                  reason:
                    is string: {}
            stale_at:
              is string: {}
            state:
              is string: {}
              value evicted: {}
              value evicting: {}
              value failed: {}
              value filling: {}
              value partial: {}
              value queued: {}
              value ready: {}
        error:
          code:
            is string: {}
          detail:
            is string: {}
          job:
            is integer: {}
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
        gave_up_after_seconds:
          is number: {}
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
        reads:
          advice:
            is string: {}
          blocked_share:
            is number: {}
          bytes:
            is integer: {}
          cache:
            bytes:
              is integer: {}
            files:
              is integer: {}
          files:
            is integer: {}
          lake:
            bytes:
              is integer: {}
            files:
              is integer: {}
          node:
            bytes:
              is integer: {}
            files:
              is integer: {}
          packed_files:
            is integer: {}
          whole_node:
            is boolean: {}
        signals:
          '[]':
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
        waiting:
          is boolean: {}
  POST /api/v1/runs/{}/finish/:
    body error_code:
      is string: {}
    body exit_code:
      is integer: {}
    body fingerprint:
      is string: {}
    body node:
      is integer: {}
    body seconds_ago:
      is number: {}
    body signals:
      '[]':
        is string: {}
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
            advice:
              is string: {}
            available:
              is boolean: {}
            bytes:
              is integer: {}
            cache:
              is string: {}
            cache_down:
              is boolean: {}
            cache_problem:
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
            kept_bytes:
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
              nfs_options:
                is string: {}
              nfs_version:
                is string: {}
              options:
                is string: {}
              server:
                is string: {}
            nfs_url:
              is string: {}
            packs:
              bytes:
                is integer: {}
              damaged:
                is boolean: {}
              error:
                code:
                  is string: {}
                detail:
                  is string: {}
              files:
                is integer: {}
              path:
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
              state:
                is string: {}
                value building: {}
                value failed: {}
                value ready: {}
                value removing: {}
                value waiting: {}
            part:
              bytes:
                is integer: {}
              files:
                is integer: {}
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
            seed:
              cached_bytes:
                is integer: {}
              cached_files:
                is integer: {}
              done:
                is boolean: {}
              fetched_bytes:
                is integer: {}
              fetched_files:
                is integer: {}
              folder:
                is string: {}
              left_bytes:
                is integer: {}
              left_files:
                is integer: {}
              left_paths:
                '[]':
                  path:
                    is string: {}
                  reason:
                    is string: {}
              moved:
                is boolean: {}
              moved_bytes:
                is integer: {}
              moved_files:
                is integer: {}
              note:
                is string: {}
              taken_bytes:
                is integer: {}
              taken_files:
                is integer: {}
              unmoved_paths:
                '[]':
                  path:
                    is string: {}
                  reason:
                    is string: {}
            stale_at:
              is string: {}
            state:
              is string: {}
              value evicted: {}
              value evicting: {}
              value failed: {}
              value filling: {}
              value partial: {}
              value queued: {}
              value ready: {}
        error:
          code:
            is string: {}
          detail:
            is string: {}
          job:
            is integer: {}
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
        gave_up_after_seconds:
          is number: {}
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
        reads:
          advice:
            is string: {}
          blocked_share:
            is number: {}
          bytes:
            is integer: {}
          cache:
            bytes:
              is integer: {}
            files:
              is integer: {}
          files:
            is integer: {}
          lake:
            bytes:
              is integer: {}
            files:
              is integer: {}
          node:
            bytes:
              is integer: {}
            files:
              is integer: {}
          packed_files:
            is integer: {}
          whole_node:
            is boolean: {}
        signals:
          '[]':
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
        waiting:
          is boolean: {}
  POST /api/v1/runs/{}/heartbeat/:
    body node:
      is integer: {}
    reply 200:
      application/json:
        cluster:
          is string: {}
        command:
          '[]':
            is string: {}
        data:
          '{}':
            advice:
              is string: {}
            available:
              is boolean: {}
            bytes:
              is integer: {}
            cache:
              is string: {}
            cache_down:
              is boolean: {}
            cache_problem:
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
            kept_bytes:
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
              nfs_options:
                is string: {}
              nfs_version:
                is string: {}
              options:
                is string: {}
              server:
                is string: {}
            nfs_url:
              is string: {}
            packs:
              bytes:
                is integer: {}
              damaged:
                is boolean: {}
              error:
                code:
                  is string: {}
                detail:
                  is string: {}
              files:
                is integer: {}
              path:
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
              state:
                is string: {}
                value building: {}
                value failed: {}
                value ready: {}
                value removing: {}
                value waiting: {}
            part:
              bytes:
                is integer: {}
              files:
                is integer: {}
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
            seed:
              cached_bytes:
                is integer: {}
              cached_files:
                is integer: {}
              done:
                is boolean: {}
              fetched_bytes:
                is integer: {}
              fetched_files:
                is integer: {}
              folder:
                is string: {}
              left_bytes:
                is integer: {}
              left_files:
                is integer: {}
              left_paths:
                '[]':
                  path:
                    is string: {}
                  reason:
                    is string: {}
              moved:
                is boolean: {}
              moved_bytes:
                is integer: {}
              moved_files:
                is integer: {}
              note:
                is string: {}
              taken_bytes:
                is integer: {}
              taken_files:
                is integer: {}
              unmoved_paths:
                '[]':
                  path:
                    is string: {}
                  reason:
                    is string: {}
            stale_at:
              is string: {}
            state:
              is string: {}
              value evicted: {}
              value evicting: {}
              value failed: {}
              value filling: {}
              value partial: {}
              value queued: {}
              value ready: {}
        error:
          code:
            is string: {}
          detail:
            is string: {}
          job:
            is integer: {}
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
        gave_up_after_seconds:
          is number: {}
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
        reads:
          advice:
            is string: {}
          blocked_share:
            is number: {}
          bytes:
            is integer: {}
          cache:
            bytes:
              is integer: {}
            files:
              is integer: {}
          files:
            is integer: {}
          lake:
            bytes:
              is integer: {}
            files:
              is integer: {}
          node:
            bytes:
              is integer: {}
            files:
              is integer: {}
          packed_files:
            is integer: {}
          whole_node:
            is boolean: {}
        signals:
          '[]':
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
        waiting:
          is boolean: {}
  POST /api/v1/runs/{}/outputs/:
    body fingerprint:
      is string: {}
    body node:
      (required): {}
      is integer: {}
    body signals:
      '[]':
        is string: {}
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
            advice:
              is string: {}
            available:
              is boolean: {}
            bytes:
              is integer: {}
            cache:
              is string: {}
            cache_down:
              is boolean: {}
            cache_problem:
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
            kept_bytes:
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
              nfs_options:
                is string: {}
              nfs_version:
                is string: {}
              options:
                is string: {}
              server:
                is string: {}
            nfs_url:
              is string: {}
            packs:
              bytes:
                is integer: {}
              damaged:
                is boolean: {}
              error:
                code:
                  is string: {}
                detail:
                  is string: {}
              files:
                is integer: {}
              path:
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
              state:
                is string: {}
                value building: {}
                value failed: {}
                value ready: {}
                value removing: {}
                value waiting: {}
            part:
              bytes:
                is integer: {}
              files:
                is integer: {}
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
            seed:
              cached_bytes:
                is integer: {}
              cached_files:
                is integer: {}
              done:
                is boolean: {}
              fetched_bytes:
                is integer: {}
              fetched_files:
                is integer: {}
              folder:
                is string: {}
              left_bytes:
                is integer: {}
              left_files:
                is integer: {}
              left_paths:
                '[]':
                  path:
                    is string: {}
                  reason:
                    is string: {}
              moved:
                is boolean: {}
              moved_bytes:
                is integer: {}
              moved_files:
                is integer: {}
              note:
                is string: {}
              taken_bytes:
                is integer: {}
              taken_files:
                is integer: {}
              unmoved_paths:
                '[]':
                  path:
                    is string: {}
                  reason:
                    is string: {}
            stale_at:
              is string: {}
            state:
              is string: {}
              value evicted: {}
              value evicting: {}
              value failed: {}
              value filling: {}
              value partial: {}
              value queued: {}
              value ready: {}
        error:
          code:
            is string: {}
          detail:
            is string: {}
          job:
            is integer: {}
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
        gave_up_after_seconds:
          is number: {}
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
        reads:
          advice:
            is string: {}
          blocked_share:
            is number: {}
          bytes:
            is integer: {}
          cache:
            bytes:
              is integer: {}
            files:
              is integer: {}
          files:
            is integer: {}
          lake:
            bytes:
              is integer: {}
            files:
              is integer: {}
          node:
            bytes:
              is integer: {}
            files:
              is integer: {}
          packed_files:
            is integer: {}
          whole_node:
            is boolean: {}
        signals:
          '[]':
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
        waiting:
          is boolean: {}
  POST /api/v1/runs/{}/reads/:
    body mounts:
      blocked_seconds:
        is number: {}
      cache_bytes:
        is integer: {}
      cache_files:
        is integer: {}
      lake_bytes:
        is integer: {}
      lake_files:
        is integer: {}
      node_bytes:
        is integer: {}
      node_files:
        is integer: {}
      packed_files:
        is integer: {}
      seconds:
        is number: {}
    body node:
      (required): {}
      is integer: {}
    body readers:
      blocked_seconds:
        is number: {}
      cache_bytes:
        is integer: {}
      cache_files:
        is integer: {}
      lake_bytes:
        is integer: {}
      lake_files:
        is integer: {}
      node_bytes:
        is integer: {}
      node_files:
        is integer: {}
      packed_files:
        is integer: {}
      seconds:
        is number: {}
    reply 204: {}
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
        advice:
          is string: {}
        available:
          is boolean: {}
        bytes:
          is integer: {}
        cache:
          is string: {}
        cache_down:
          is boolean: {}
        cache_problem:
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
        kept_bytes:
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
          nfs_options:
            is string: {}
          nfs_version:
            is string: {}
          options:
            is string: {}
          server:
            is string: {}
        nfs_url:
          is string: {}
        packs:
          bytes:
            is integer: {}
          damaged:
            is boolean: {}
          error:
            code:
              is string: {}
            detail:
              is string: {}
          files:
            is integer: {}
          path:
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
          state:
            is string: {}
            value building: {}
            value failed: {}
            value ready: {}
            value removing: {}
            value waiting: {}
        part:
          bytes:
            is integer: {}
          files:
            is integer: {}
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
        seed:
          cached_bytes:
            is integer: {}
          cached_files:
            is integer: {}
          done:
            is boolean: {}
          fetched_bytes:
            is integer: {}
          fetched_files:
            is integer: {}
          folder:
            is string: {}
          left_bytes:
            is integer: {}
          left_files:
            is integer: {}
          left_paths:
            '[]':
              path:
                is string: {}
              reason:
                is string: {}
          moved:
            is boolean: {}
          moved_bytes:
            is integer: {}
          moved_files:
            is integer: {}
          note:
            is string: {}
          taken_bytes:
            is integer: {}
          taken_files:
            is integer: {}
          unmoved_paths:
            '[]':
              path:
                is string: {}
              reason:
                is string: {}
        stale_at:
          is string: {}
        state:
          is string: {}
          value evicted: {}
          value evicting: {}
          value failed: {}
          value filling: {}
          value partial: {}
          value queued: {}
          value ready: {}
  POST /api/v1/s3-keys/:
    body expires:
      is string: {}
    body name:
      is string: {}
    body user:
      is string: {}
    header Idempotency-Key: {}
    reply 201:
      application/json:
        access_key_id:
          is string: {}
        created_at:
          is string: {}
        endpoint:
          is string: {}
        expires_at:
          is string: {}
        last_used_at:
          is string: {}
        name:
          is string: {}
        secret_access_key:
          is string: {}
        user:
          is string: {}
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
    body keys_expire_at:
      is string: {}
    body name:
      (required): {}
      is string: {}
    body region:
      is string: {}
    body requester_pays:
      is boolean: {}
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
            keys_expire_at:
              is string: {}
            region:
              is string: {}
        credentials:
          is string: {}
        endpoint:
          is string: {}
        keys_expire_at:
          is string: {}
        name:
          is string: {}
        region:
          is string: {}
        requester_pays:
          is boolean: {}
        url:
          is string: {}
        via:
          is string: {}
        warnings:
          '[]':
            is string: {}
  POST /api/v1/sources/{}/changes/:
    body bandwidth:
      is string: {}
    body cache:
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
    body keys_expire_at:
      is string: {}
    body new_name:
      is string: {}
    body region:
      is string: {}
    body requester_pays:
      is boolean: {}
    body url:
      is string: {}
    body via:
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
            keys_expire_at:
              is string: {}
            region:
              is string: {}
        credentials:
          is string: {}
        endpoint:
          is string: {}
        keys_expire_at:
          is string: {}
        name:
          is string: {}
        region:
          is string: {}
        requester_pays:
          is boolean: {}
        url:
          is string: {}
        via:
          is string: {}
  POST /api/v1/sources/{}/test/:
    body cache:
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
    body dry_run:
      is boolean: {}
    body hand_to:
      is string: {}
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
        dependents:
          '[]':
            effect:
              is string: {}
            handed_over:
              is boolean: {}
            kind:
              is string: {}
              value follow: {}
              value ownership: {}
              value pin: {}
              value rule: {}
              value run: {}
              value s3_key: {}
              value token: {}
            movable:
              is boolean: {}
            name:
              is string: {}
            orphaned:
              is boolean: {}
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
        warnings:
          '[]':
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
  POST /api/v1/users/{}/removal/:
    body dry_run:
      is boolean: {}
    body hand_to:
      is string: {}
    body keep_out:
      is boolean: {}
    body team:
      is string: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        dependents:
          '[]':
            effect:
              is string: {}
            handed_over:
              is boolean: {}
            kind:
              is string: {}
              value follow: {}
              value ownership: {}
              value pin: {}
              value rule: {}
              value run: {}
              value s3_key: {}
              value token: {}
            movable:
              is boolean: {}
            name:
              is string: {}
            orphaned:
              is boolean: {}
        warnings:
          '[]':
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
        dependents:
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
            packed:
              range:
                is string: {}
              url:
                is string: {}
            sha256:
              is string: {}
            stored:
              is boolean: {}
            url:
              is string: {}
  POST /api/v1/versions/files/match/:
    body paths:
      (required): {}
      '[]':
        is string: {}
    body ref:
      (required): {}
      is string: {}
    reply 200:
      application/json:
        kinds:
          '[]':
            is string: {}
        ref:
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
  POST /api/v1/versions/revert/:
    body message:
      is string: {}
    body ref:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        bytes:
          is integer: {}
        created:
          is boolean: {}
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
        protected_tags:
          '[]':
            is string: {}
        ref:
          is string: {}
        tags:
          '[]':
            is string: {}
  POST /api/v1/versions/split/:
    body dry_run:
      is boolean: {}
    body file_columns:
      '[]':
        is string: {}
    body group_by:
      is string: {}
    body message:
      is string: {}
    body pair_by:
      is string: {}
    body ref:
      (required): {}
      is string: {}
    body seed:
      is integer: {}
    body shared:
      '[]':
        is string: {}
    body sides:
      (required): {}
      '[]':
        dataset:
          (required): {}
          is string: {}
        share:
          (required): {}
          is string: {}
    body stratify_by:
      is string: {}
    body table:
      is string: {}
    body tags:
      '[]':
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
    body protected:
      is boolean: {}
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
        protected_tags:
          '[]':
            is string: {}
        ref:
          is string: {}
        tags:
          '[]':
            is string: {}
  POST /api/v1/versions/undelete/:
    body ref:
      (required): {}
      is string: {}
    header Idempotency-Key: {}
    reply 200:
      application/json:
        notes:
          '[]':
            is string: {}
        versions:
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
            protected_tags:
              '[]':
                is string: {}
            ref:
              is string: {}
            tags:
              '[]':
                is string: {}
  POST /api/v1/versions/untag/:
    body ref:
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
        protected_tags:
          '[]':
            is string: {}
        ref:
          is string: {}
        tags:
          '[]':
            is string: {}
        warnings:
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
  POST /api/v1/webhooks/{}/test/:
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
  PUT /api/v1/datasets/packing/:
    body dataset:
      (required): {}
      is string: {}
    body packed:
      (required): {}
      is boolean: {}
    reply 200:
      application/json:
        dataset:
          is string: {}
        packed:
          is boolean: {}
  PUT /api/v1/pushes/{}/contents/{}/{}/:
    body is string: {}
    reply 204: {}
  PUT /api/v1/pushes/{}/pages/{}/:
    body deleted:
      '[]':
        path:
          (required): {}
          is string: {}
        was:
          (required): {}
          fingerprint:
            is string: {}
          sha256:
            (required): {}
            is string: {}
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
        was:
          fingerprint:
            is string: {}
          sha256:
            (required): {}
            is string: {}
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
    abandon_packs: {}
    access: {}
    admit: {}
    admit_packs: {}
    adopt: {}
    advise: {}
    await_evictions: {}
    await_room: {}
    change_source: {}
    check: {}
    check_files: {}
    check_pack: {}
    clear_seed: {}
    collect: {}
    cut_part: {}
    discard: {}
    end_pack_checks: {}
    end_seed: {}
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
    preview_survey: {}
    preview_take: {}
    preview_tally: {}
    probe: {}
    prune: {}
    publish: {}
    publish_packs: {}
    push: {}
    remove: {}
    remove_packs: {}
    restore_marker: {}
    split: {}
    survey_seed: {}
    sweep: {}
    take_parts: {}
    take_seed: {}
    tally_seed: {}
    tend: {}
    transfer: {}
    wanted: {}
    webhook: {}
    write_pack: {}
variables:
  WARMSET_ALLOWED_HOSTS: {}
  WARMSET_BROKER_URL: {}
  WARMSET_BULK_THREADS: {}
  WARMSET_CA_BUNDLE: {}
  WARMSET_CLIENT_TIMEOUT: {}
  WARMSET_CLUSTER: {}
  WARMSET_DATABASE_URL: {}
  WARMSET_DATA_ALIAS: {}
  WARMSET_DEBUG: {}
  WARMSET_ENCRYPTION_KEYS: {}
  WARMSET_ENV_FILE: {}
  WARMSET_FILL_PATIENCE: {}
  WARMSET_HANG_AFTER: {}
  WARMSET_HOME: {}
  WARMSET_IMAGE: {}
  WARMSET_JOB_RUN: {}
  WARMSET_JSON_LOGS: {}
  WARMSET_KEEP_AUDIT: {}
  WARMSET_KEEP_FAILED_FILLS: {}
  WARMSET_KEEP_HISTORY: {}
  WARMSET_MAX_EXPANSION: {}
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
