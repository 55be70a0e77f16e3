#!/usr/bin/env bash
exec "$(dirname "$0")/study.sh" build_han_st "$@"
