# two-hosts.sh needs network namespaces, so scripts/test runs it.
TESTS += test/dattest/one-host.sh
EXTRA_DIST += test/dattest/one-host.sh test/dattest/two-hosts.sh test/dattest/rogue.py
