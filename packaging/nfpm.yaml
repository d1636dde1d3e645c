# The deb and the rpm. packaging/release sets the variables, and runs nfpm among the tarball's files.
name: carillon
version: ${VERSION}
arch: ${ARCH}
maintainer: ${MAINTAINER}
section: admin
description: |-
  Cron as a cluster
  Fires HTTP jobs and scripts on time and never twice, and goes on when a machine dies.
recommends: [ca-certificates]
overrides:
  deb:
    depends: ["libc6 (>= ${GLIBC})", passwd]
  rpm:
    depends: ["glibc >= ${GLIBC}", shadow-utils]

scripts:
  preinstall: scripts/preinstall
  postinstall: scripts/postinstall
  preremove: scripts/preremove

contents:
  - {src: carillon, dst: /usr/bin/carillon}
  - {src: carillon.service, dst: /usr/lib/systemd/system/carillon.service}
  - {src: completions/carillon.bash, dst: /usr/share/bash-completion/completions/carillon}
  - {src: completions/carillon.fish, dst: /usr/share/fish/vendor_completions.d/carillon.fish}
  - {src: completions/carillon.zsh, dst: /usr/share/zsh/vendor-completions/_carillon, packager: deb}
  - {src: completions/carillon.zsh, dst: /usr/share/zsh/site-functions/_carillon, packager: rpm}
  - {src: docs, dst: /usr/share/doc/carillon, type: tree}
  - {dst: /usr/share/carillon, type: dir}
  - {src: alerts.yml, dst: /usr/share/carillon/alerts.yml}
  - {dst: /etc/carillon, type: dir}
  # It may come to hold the mail server's password.
  - src: carillon.toml
    dst: /etc/carillon/carillon.toml
    type: config|noreplace
    file_info: {mode: 0640, group: carillon}
  - dst: /etc/carillon/jobs
    type: dir
    file_info: {mode: 0750, owner: carillon, group: carillon}
  - dst: /var/lib/carillon
    type: dir
    file_info: {mode: 0700, owner: carillon, group: carillon}
