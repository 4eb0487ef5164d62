# scripts/test runs these, once: the first in the check stage and the second in the ofi stage.
EXTRA_DIST += test/dattest/one-host.sh test/dattest/two-hosts.sh test/dattest/rogue.py
