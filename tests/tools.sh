# shellcheck shell=bash
# Sourced by the scripts that need pinned Python tools. They live in the user's cache, not in the checkout.
export TAGWRIGHT_TOOLS=${TAGWRIGHT_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/tagwright}
export PYTHONDONTWRITEBYTECODE=1

# install NAME REQUIREMENTS: makes or updates the environment NAME.
install() {
    local home=$TAGWRIGHT_TOOLS/$1
    cmp -s "$2" "$home/installed.txt" && return
    python3 -m venv "$home"
    "$home/bin/pip" install --quiet --requirement "$2"
    cp "$2" "$home/installed.txt"
}

install tests tests/requirements.txt
install sam tests/requirements-sam.txt
export PATH=$TAGWRIGHT_TOOLS/tests/bin:$TAGWRIGHT_TOOLS/sam/bin:$PATH
