#!/bin/sh
# Prints this machine's time zone, or UTC if it has none by name.
zone=$(readlink /etc/localtime | sed -n 's|.*/zoneinfo/||p')
echo "${zone:-UTC}"
