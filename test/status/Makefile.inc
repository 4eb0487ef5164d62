TESTS += test/status/failures.sh test/status/status.sh
EXTRA_DIST += test/status/failures.sh test/status/status.sh

check_PROGRAMS += test/status/job
test_status_job_SOURCES = test/status/job.c examples/endpoint.c
test_status_job_CFLAGS = $(test_cflags)
test_status_job_LDFLAGS = $(test_ldflags)
test_status_job_LDADD = libdat2.la

check_PROGRAMS += test/status/fail
test_status_fail_SOURCES = test/status/fail.c examples/endpoint.c
test_status_fail_CFLAGS = $(test_cflags)
test_status_fail_LDFLAGS = $(test_ldflags)
test_status_fail_LDADD = libdat2.la
