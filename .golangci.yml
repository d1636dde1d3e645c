version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, gocritic, intrange, misspell, nilerr, revive, unconvert, unparam, usestdlibvars]
  settings:
    # Each package may import only those of ours that are listed for it.
    depguard:
      rules:
        protocol:
          files: ["${base-path}/protocol/**", "!$test"]
          list-mode: lax
          deny: &upwards [{pkg: carillon/, desc: "imports run one way: see docs/architecture.md"}]
          allow: [carillon/protocol, carillon/connpool, carillon/service, carillon/fetcher, carillon/history, carillon/notify, carillon/job]
        web:
          files: ["${base-path}/web/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [carillon/web, carillon/agent/wire, carillon/codec, carillon/connpool, carillon/service, carillon/cluster, carillon/fetcher, carillon/filejobs, carillon/history, carillon/sso, carillon/job]
        agent:
          files: ["${base-path}/agent/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [carillon/agent/wire, carillon/web/client, carillon/web/api, carillon/filejobs, carillon/job, carillon/codec]
        config:
          files: ["${base-path}/config/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [carillon/filejobs, carillon/sso, carillon/job]
        crontab:
          files: ["${base-path}/crontab/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [carillon/job]
        node:
          files: ["${base-path}/node/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [carillon/service, carillon/scheduler, carillon/cluster, carillon/fsm, carillon/fetcher, carillon/filejobs, carillon/history, carillon/notify, carillon/sso, carillon/job, carillon/codec]
        service:
          files: ["${base-path}/service/**", "!$test", "!**/servicetest/**"]
          list-mode: lax
          deny: *upwards
          allow: [carillon/agent/wire, carillon/scheduler, carillon/cluster, carillon/fsm, carillon/fetcher, carillon/filejobs, carillon/history, carillon/notify, carillon/sso, carillon/job, carillon/codec]
        scheduler:
          files: ["${base-path}/scheduler/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [carillon/fsm, carillon/job]
        cluster:
          files: ["${base-path}/cluster/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [carillon/cluster/, carillon/connpool, carillon/fsm, carillon/job, carillon/codec]
        peer:
          files: ["${base-path}/cluster/peer/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [carillon/cluster/internal, carillon/connpool, carillon/job, carillon/codec]
        storage:
          files: ["${base-path}/cluster/storage/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [carillon/cluster/internal, carillon/fsm, carillon/job, carillon/codec]
        fsm:
          files: ["${base-path}/fsm/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [carillon/job, carillon/codec]
        fetcher:
          files: ["${base-path}/fetcher/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [carillon/job]
        filejobs:
          files: ["${base-path}/filejobs/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [carillon/job]
        history:
          files: ["${base-path}/history/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [carillon/job, carillon/codec]
        notify:
          files: ["${base-path}/notify/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [carillon/job]
        sso:
          files: ["${base-path}/sso/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [carillon/job]
        job:
          files: ["${base-path}/job/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [carillon/job, carillon/codec]
        connpool:
          files: ["${base-path}/connpool/**", "!$test"]
          list-mode: lax
          deny: *upwards
        codec:
          files: ["${base-path}/codec/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [carillon/codec, carillon/testenv]
    forbidigo:
      forbid:
        - {pattern: '\.Skip(f|Now)?$', msg: "skip through package testenv, so that .ci/run sees it"}
        - {pattern: '^exec\.LookPath$', msg: "ask for a program with testenv.Need, so that .ci/run fails without it"}
    misspell:
      ignore-rules: [cancelled, cancelling]
  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path: ^testenv/}
      - {linters: [forbidigo], text: LookPath, path-except: _test\.go$}
      - {linters: [forbidigo], source: 'Skip\(.*thrift\.'} # Thrift's Skip passes over a value.
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [carillon]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
