# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# scripts/check-layers accepts a tree that keeps the rules, and names each way of breaking one.
top=$(realpath "$(dirname "$0")/../..")
# shellcheck source=../lib.sh
. "$top/test/lib.sh"
cd "$scratch" && git init --quiet || exit

# write FILE LINE...
write() {
	mkdir -p "${1%/*}" && printf '%s\n' "${@:2}" >"$1"
}

# catches FILE LINE MESSAGE
catches() {
	write "$1" "$2"
	expect_run "$1: $2" 1 "$3" "$top/scripts/check-layers"
	rm "$1"
}

write include/dat2/udat.h
write common/list.h '#include <dat2/udat.h>' 'struct list {' '};'
write dapl/os/loop.h '#include "common/list.h"' '/* struct list { */' 'struct list *head;'
write dapl/transport.h '#include "dapl/os/loop.h"'
write dapl/objects/ep.h '#include "dapl/transport.h"'
write providers/sockcm/cm.h '#include "dapl/transport.h"' '#include <stdio.h>'
write providers/swrc/qp.h '#include "providers/sockcm/cm.h"'
write providers/ofi/ofi.h '#include "providers/swrc/qp.h"' '#include <rdma/fi_cm.h>'
write providers/verbs/cma/cma.c '#include "providers/sockcm/cm.h"' '#include <rdma/rdma_cma.h>'
for i in {1..25}; do
	write "dat/$i.c"
done
expect_run "a tree that keeps the rules" 0 '' "$top/scripts/check-layers"

catches dapl/os/a.c '#include "dapl/transport.h"' '*dapl/os/ may not include dapl/transport.h'
catches dapl/os/a.c '#include "../objects/ep.h"' '*may not include dapl/objects/ep.h'
catches dapl/wr.h '#include "dapl/objects/ep.h"' '*dapl/wr.h may not include dapl/objects/ep.h'
catches dapl/a.c '#include "providers/swrc/qp.h"' '*may not include providers/swrc/qp.h'
catches providers/shm/a.c '#include "dapl/objects/ep.h"' '*may not include dapl/objects/ep.h'
catches providers/verbs/a.c '#include "providers/swrc/qp.h"' '*may not include providers/swrc/qp.h'
catches tools/a.c '#include "common/list.h"' '*may not include common/list.h'
catches dapl/a.c '#include <infiniband/verbs.h>' '*may not include infiniband/verbs.h'
catches providers/verbs/a.c '#include <rdma/fabric.h>' '*may not include rdma/fabric.h'
catches providers/new/a.c '' '*is in no layer'
catches dat/26.c '' 'dat: 26 files, and the limit is 25'
catches providers/shm/a.c 'struct list {' 'struct list has 2 definitions: common/list.h providers/*'
