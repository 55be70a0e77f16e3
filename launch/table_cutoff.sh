#!/usr/bin/env bash
exec "$(dirname "$0")/study.sh" table_cutoff "$@"
