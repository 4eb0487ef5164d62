# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# scripts/test counts every case once, and lets no kind of failure pass.
top=$(realpath "$(dirname "$0")/../..")
# shellcheck source=../lib.sh
. "$top/test/lib.sh"
export TEST_STAGES=$scratch/stages.sh TEST_LOGS=$scratch/logs TEST_JOBS=1

# counts STAGE-BODY STATUS PASSED FAILED SKIPPED
counts() {
	cat >"$TEST_STAGES" <<-END
		test_packages=()
		define_stage it default ''
		script() { bash -c ". '$top/test/lib.sh'; \$1"; }
		stops() { false; true; }
		stage_it() { $1
		}
	END
	expect_run "$1" "$2" "*"$'\n'"$3 passed, $4 failed, $5 skipped" "$top/scripts/test"
}

counts 'step a true; step b false; step c sh -c "exit 77"' 1 1 1 1
counts 'step a script "expect a \* b; begin b; skip c"' 0 2 0 1
counts 'step a script "expect a b c; check b true"' 1 1 1 0
counts 'step a script "begin a; exit 3"' 1 0 1 0
counts 'step a script "f() { false; true; }; check a f"' 1 0 1 0
counts 'step a sh -c "echo PASS: a; exit 1"' 1 1 1 0
counts 'step a echo FAIL: a' 1 0 1 0
counts 'step a stops' 1 0 1 0
counts 'need a stops; step b true' 1 0 1 0
counts 'step a true; exit 1' 1 1 1 0
counts 'step a true & step b false &' 1 1 1 0
counts 'true' 1 0 0 0

expect_run "a failure in a subshell fails the script" 1 'FAIL: a*' \
	bash -c ". '$top/test/lib.sh'; (expect a b c); true"

# With one job, the reader and the writer of a FIFO meet only if the idle stage takes no turn.
mkfifo "$scratch/fifo"
cat >"$TEST_STAGES" <<END
test_packages=()
define_stage reader idle ''
define_stage writer default ''
stage_reader() { step it cat '$scratch/fifo'; }
stage_writer() { step it tee '$scratch/fifo'; }
END
TEST_TIMEOUT=60 expect_run "an idle stage runs beside the others" 0 $'*\n2 passed, 0 failed, *' \
	"$top/scripts/test"
