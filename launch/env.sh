# Sourced by the other scripts: makes .venv, installs into it when pyproject.toml has changed,
# and sets $root and $python. GESTALT_EXTRAS=cuda adds extras; GESTALT_PYTHON names an
# interpreter that already has the package.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
python=${GESTALT_PYTHON:-$root/.venv/bin/python}

install() {
  local wanted extra stamp
  if [ ! -x "$python" ]; then
    if ! "${PYTHON:-python3}" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
      echo "error: Python 3.11 or newer is needed; name one with PYTHON=python3.12" >&2
      exit 1
    fi
    "${PYTHON:-python3}" -m venv "$root/.venv"
  fi
  wanted=$(cksum <"$root/pyproject.toml")
  for extra in $(echo "${GESTALT_EXTRAS:-base}" | tr , ' '); do
    stamp=$root/.venv/installed-$extra
    [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && continue
    echo "Installing into $root/.venv ($extra); the first time takes a few minutes." >&2
    if [ "$extra" = base ]; then extra=; else extra="[$extra]"; fi
    "$python" -m pip install --quiet --editable "$root$extra" >&2
    echo "$wanted" | tee "$stamp" >"$root/.venv/installed-base"
  done
}

[ -n "${GESTALT_PYTHON:-}" ] || install
