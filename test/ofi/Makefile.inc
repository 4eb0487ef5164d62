EXTRA_DIST += test/ofi/bench test/ofi/hosts.sh
