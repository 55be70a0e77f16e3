#!/usr/bin/env bash
exec "$(dirname "$0")/study.sh" ask_pages_and_text "$@"
