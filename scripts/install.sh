# shellcheck shell=bash
# Sourced by the other scripts. `install_missing NEED...` installs what is not there yet, with apt or
# Homebrew. Without root it unpacks apt's packages under target/. Failing all that, it says what to install.

unpacked=$PWD/target/tools/debian
PATH=$PATH:$unpacked/bin

has() { command -v "$1" >/dev/null 2>&1; }

has_postgres() {
  local folder
  for folder in "${WRITGATE_POSTGRES_BIN:-}" /usr/lib/postgresql/*/bin /usr/pgsql-*/bin {/opt/homebrew,/usr/local}/opt/postgresql*/bin; do
    [ -x "$folder/initdb" ] && return
  done
  has initdb
}

is_present() {
  case $1 in
    compiler) has cc && has make ;;
    postgres) has_postgres ;;
    redis) has redis-server || has valkey-server ;;
    browser) has chromedriver && { has chromium || has chromium-browser || has google-chrome || [ -d "/Applications/Google Chrome.app" ]; } ;;
    dovecot)
      [ ! -x "$unpacked/bin/dovecot" ] || return 0
      { has dovecot || [ -x /usr/sbin/dovecot ]; } && { ! has apt-get || [ -x /usr/lib/dovecot/submission ]; }
      ;;
    pgbouncer) has pgbouncer || [ -x /usr/sbin/pgbouncer ] ;;
    iproute2) has ip ;;
    python) python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null ;;
    *) has "$1" ;;
  esac
}

apt_packages() {
  case $1 in
    compiler) echo build-essential ;;
    postgres) echo postgresql ;;
    redis) echo redis-server ;;
    # Without user namespaces, Debian's Chromium starts for an ordinary user only with its sandbox's helper.
    browser) echo chromium chromium-driver fonts-liberation "$(grep -qs '^ID=debian' /etc/os-release && echo chromium-sandbox)" ;;
    dovecot) echo dovecot-imapd dovecot-submissiond ;;
    python) echo python3 python3-venv ;;
    *) echo "$1" ;;
  esac
}

brew_packages() {
  case $1 in
    compiler) echo gcc make ;;
    postgres) echo postgresql@17 ;;
    browser) echo google-chrome chromedriver ;;
    *) echo "$1" ;;
  esac
}

# Debian starts a server as soon as it is installed, unless this policy forbids it. Ours are all private.
apt_install_without_starting() {
  local policy=/usr/sbin/policy-rc.d had_dovecot=
  [ ! -x /usr/sbin/dovecot ] || had_dovecot=yes
  if [ ! -e "$policy" ]; then
    trap 'rm -f /usr/sbin/policy-rc.d' EXIT
    printf '#!/bin/sh\nexit 101\n' >"$policy" && chmod +x "$policy"
  fi
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" || return
  # Nor is a mail server or a pooler to come up with the machine.
  case " $* " in *" dovecot-imapd "*) [ -n "$had_dovecot" ] || update-rc.d dovecot disable || true ;; esac
  case " $* " in *" pgbouncer "*) update-rc.d pgbouncer disable || true ;; esac
}

# The packages, and those that they need and the system lacks. apt keeps its lists and downloads in our folder.
unpack_without_root() {
  local root=$unpacked/root package program start
  local apt=(apt-get -qq -o Debug::NoLocking=1 -o "Dir::State::Lists=$unpacked/lists" -o "Dir::Cache=$unpacked/cache")
  mkdir -p "$unpacked"/{bin,lists/partial,cache/archives/partial} || return
  "${apt[@]}" update || true
  "${apt[@]}" install --yes --download-only --no-install-recommends "$@" || return
  for package in "$unpacked"/cache/archives/*.deb; do
    dpkg-deb --extract "$package" "$root" && rm "$package" || return
  done
  # Debian's starter for Chromium looks for it in /usr, and only root can make its sandbox's helper setuid.
  rm -f "$root/usr/bin/chromium" "$root/usr/lib/chromium/chrome-sandbox"
  for program in "$root"/usr/{bin/*,sbin/*,lib/chromium/chromium,lib/postgresql/*/bin/*}; do
    [ -x "$program" ] || continue
    start=$(printf 'exec %q "$@"' "$program")
    # Dovecot's paths are compiled in, so it runs where it sees the unpacked files in /usr.
    # shellcheck disable=SC2016 # The inner shell expands them.
    [ "${program##*/}" != dovecot ] || start=$(printf 'exec unshare --map-current-user --keep-caps --mount sh -c %q %q "$@"' \
      'cd "$0" && mount -t overlay -o lowerdir=usr:/usr overlay /usr && exec /usr/sbin/dovecot "$@"' "$root")
    printf '#!/bin/bash\nexport LD_LIBRARY_PATH=%q XDG_DATA_HOME=%q FONTCONFIG_PATH=%q\n%s\n' \
      "$(printf '%s:' "$root"/{usr/,}lib/*-linux-gnu* "$root"/usr/lib/*-linux-gnu*/pulseaudio)$root/usr/lib" \
      "$root/usr/share" "$root/etc/fonts" "$start" >"$unpacked/bin/${program##*/}"
  done
  chmod +x "$unpacked"/bin/*
}

install_missing() {
  local need missing=() for_apt=() for_brew=() names as_root=()
  for need; do
    is_present "$need" && continue
    missing+=("$need")
    read -ra names <<<"$(apt_packages "$need")" && for_apt+=("${names[@]}")
    read -ra names <<<"$(brew_packages "$need")" && for_brew+=("${names[@]}")
  done
  [ ${#missing[@]} = 0 ] && return

  echo "Missing: ${missing[*]}" >&2
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  if has apt-get && "${as_root[@]}" true 2>/dev/null; then
    "${as_root[@]}" apt-get update -qq >&2 || true
    "${as_root[@]}" bash -c "$(declare -f apt_install_without_starting)"'; apt_install_without_starting "$@"' bash "${for_apt[@]}" >&2 && return
  elif has apt-get && ! [[ " ${missing[*]} " =~ \ (compiler|python)\  ]]; then
    echo "Without root, they are unpacked into $unpacked." >&2
    unpack_without_root "${for_apt[@]}" >&2 && return
  elif has brew; then
    brew install "${for_brew[@]}" >&2 && return
  fi
  {
    echo "These could not be installed from here. Install them, and run this again:"
    echo "  Debian, as root: apt-get install ${for_apt[*]}"
    echo "  Homebrew:        brew install ${for_brew[*]}"
  } >&2
  return 1
}

# Debian's is too old to be worth installing.
require_node() {
  has npm && node --eval 'process.exit(+(parseInt(process.versions.node) < 26))' && return
  echo "This needs Node.js 26, with npm." >&2
  return 1
}

# Installs the npm packages of a folder, unless they are already as its lock file says.
install_node_packages() {
  [ "$1/node_modules/.package-lock.json" -nt "$1/package-lock.json" ] || (cd "$1" && npm ci --ignore-scripts --no-audit --no-fund >&2)
}

# Installs the Python packages of the tests into .venv, unless they are already as their lists say.
install_python_packages() {
  local wanted
  wanted=$(cat tests/sdks/requirements.txt examples/agent/requirements.txt)
  [ "$wanted" = "$(cat .venv/installed 2>/dev/null)" ] && return
  python3 -m venv --clear .venv
  .venv/bin/pip install --quiet --disable-pip-version-check --requirement tests/sdks/requirements.txt >&2
  echo "$wanted" >.venv/installed
}
