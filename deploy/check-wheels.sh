#!/bin/sh
# Confirms that every library of a gateway has an arm64 wheel, so that a Raspberry Pi compiles nothing.
set -eu
cd "$(dirname "$0")/.."

# Debian 12's Python, the image's, and Debian 13's. pip widens only the last of these platform tags.
for version in 3.11 3.12 3.13; do
    python3 -m pip install --quiet --dry-run --ignore-installed --only-binary :all: --target /nonexistent \
        --python-version "$version" --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
        '.[insights,report]'
    echo "Python $version: every library has an arm64 wheel"
done
