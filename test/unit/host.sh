# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# What a job and datinfo say on hosts in every state. The kernel's list is made up, and the fake
# provider stands in for the verbs providers.
# shellcheck source=registry.sh
. "${top_srcdir:?}/test/unit/registry.sh"

mkdir lib
cp "$libdat2" "$top_builddir"/.libs/{libdatfake.so,libdaploshm.so.2} lib
libdat2=$scratch/lib/libdat2.so.2
export LD_LIBRARY_PATH=$scratch/lib FAKE_PORT=''
line="[0-2]?:??:??.???Z $(uname -n) dat\[+([0-9])\]:"
text=$'*([!\n])'

# However the library is reached

mkdir links
ln -s "$libdat2" links
unset DAT_OVERRIDE
for folder in lib links; do
	LD_LIBRARY_PATH='' libdat2=$scratch/$folder/libdat2.so.2 \
		expect_run "no configuration, from $folder/" 0 'runs on ofa-v2-shm' client --job ofa-v2-shm
done

for provider in ofa oscm oucm; do
	ln -s libdatfake.so "lib/libdapl$provider.so.2"
done
{
	entry '*' ''
	entry '*' '' libdaploshm.so.2
} >dropins.conf
cat "$top_srcdir/etc/dat.conf" dropins.conf >dat.conf
export DAT_OVERRIDE=dat.conf

# No RDMA device

expect_run "no device: a job walks quietly to shm" 0 'runs on ofa-v2-shm' client --job
expect_run "no device: that is the best" 0 'runs on ofa-v2-shm' client --job ofa-v2-best
expect_run "no device: the shipped lines make no noise" 0 '!(*ofa-v2-@(ib|mlx)*)' datinfo
expect_run "no device: -v shows them" 0 '*ofa-v2-ib0*ofa-v2-mlx5_0-1 *' datinfo -v
expect_run "no device: --rdma" 1 'The kernel has no RDMA device.' datinfo --rdma
for params in 'ib1 0' 'mlx4_0 1' 'mlx5_0 1'; do
	check "a script finds $params in the shipped file" grep "^ofa-v2-.*\"$params\"" dat.conf
done
for key in 0x8002 80a2; do
	DAPL_IB_PKEY=$key expect_run "a job that asks for partition $key does not run on shm" 0 \
		"$line no adapter opens: *DAPL_IB_PKEY*fails" client --job
done
DAPL_IB_PKEY=0 expect_run "0 is no partition" 0 'runs on ofa-v2-shm' client --job

# The lines on stderr

for kind in --job --listing-job; do
	expect_run "$kind: a named adapter that does not open gets one line" 0 \
		"$line cannot open ofa-v2-ib1: no device ib1 0 (dat.conf:${text}datinfo$text"$'\nfails' \
		client $kind ofa-v2-ib1
done
DAPL_DBG_TYPE=0 expect_run "DAPL_DBG_TYPE=0 silences it" 0 fails client --job ofa-v2-ib1
DAPL_FAKE_RETRYS=1 DAPL_FAKE_OLD=1 DAPL_PROVIDER=x expect_run "a misspelt setting gets one line" 0 \
	"$line DAPL_FAKE_RETRYS is not a setting${text}write DAPL_FAKE_RETRIES"$'\nruns on ofa-v2-shm' \
	client --job
DAPL_FAKE_RETRYS=1 DAPL_DBG_TYPE=none expect_run "and can be silenced" 0 'runs on ofa-v2-shm' client --job

# One device

port=sys/class/infiniband/mlx5_1/ports/1
verbs=sys/class/infiniband_verbs/uverbs999
mkdir -p $port $verbs
echo InfiniBand >$port/link_layer
echo '100 Gb/sec (4X EDR)' >$port/rate

# unusable TITLE CAUSE [WRAPPER...]
unusable() {
	local client=("${@:3}" "$top_builddir/test/unit/client" "$libdat2")

	expect_run "$1: a job fails, and says why" 0 \
		"$line no adapter opens: $text$2${text}ask for ofa-v2-shm by name$text"$'\nfails' \
		"${client[@]}" --job
	expect_run "$1: so does one on ofa-v2-best" 0 "$line cannot open ofa-v2-best: *$2*fails" \
		"${client[@]}" --job ofa-v2-best
	expect_run "$1: datinfo" 1 "*-  ofa-v2-shm *mlx5_1 *InfiniBand *100 Gb/sec*$2*" "${@:3}" datinfo
	expect_run "$1: --rdma" 1 "RDMA DEVICE*$2*" "${@:3}" datinfo --rdma
	expect_run "$1: --check" 1 "*mlx5_1: warning: *$2*" "${@:3}" datinfo --check
	expect_run "$1: --generate writes nothing" 1 "datinfo: *$2*nothing is written" \
		"${@:3}" datinfo --generate
}

echo '1: DOWN' >$port/state
unusable "port down" 'port 1 of mlx5_1 is DOWN; check the cable'
expect_run "shm still opens by name" 0 'runs on ofa-v2-shm' client --job ofa-v2-shm
DAT_OVERRIDE=dropins.conf expect_run "an empty list is explained" 0 "$line no adapter opens: *DOWN*fails" \
	client --job
echo '2: INIT' >$port/state
expect_run "no subnet manager, by the device's name" 1 '*start a subnet manager' datinfo mlx5_1
echo '4: ACTIVE' >$port/state
expect_run "no ib_uverbs" 1 '*load ib_uverbs' datinfo --rdma
echo mlx5_1 >$verbs/ibdev
unusable "no device file" '/dev/infiniband/uverbs999, which is missing'

# with_device_file MODE COMMAND...
with_device_file() {
	# shellcheck disable=SC2016 # for the inner shell
	unshare --map-root-user --mount sh -ec 'mount -t tmpfs tmpfs /dev; mkdir /dev/infiniband
		install -m "$0" "$DAT_OVERRIDE" /dev/infiniband/uverbs999
		exec setpriv --bounding-set -all "$@"' "$@"
}

if with_device_file 0 true 2>/dev/null; then
	unusable "no permission" 'uverbs999: Permission denied' with_device_file 0
	expect_run "no driver" 1 "*install libibverbs' driver*" with_device_file 666 datinfo --rdma
	FAKE_PORT='fail 0x80030001 the limit is low' expect_run "a port that is found and does not open" 0 \
		"$line no adapter opens: ofa-v2-port: the limit is low*fails" \
		with_device_file 666 "$top_builddir/test/unit/client" "$libdat2" --job
	FAKE_PORT='mlx5_1 1' expect_run "a low memlock limit" 1 '*the memlock limit of 64 KiB is too low*' \
		with_device_file 666 prlimit --memlock=65536 datinfo --rdma
else
	skip "a made-up /dev/infiniband needs user namespaces"
fi

FAKE_PORT='mlx5_1 1'
expect_run "healthy: a job runs quietly on the port" 0 'runs on ofa-v2-port' client --job
expect_run "healthy: that is the best" 0 'runs on ofa-v2-port' client --job ofa-v2-best
expect_run "healthy: --rdma for another device" 1 'The kernel has no RDMA device mlx5_7.' \
	datinfo --rdma mlx5_7
# The status depends on the caller's limit, which an ordinary user cannot raise.
shown=$(datinfo --rdma)
expect "healthy: --rdma" '@(0 !(*memlock*)|1 *memlock*)' "$? $shown"
expect "healthy: its row" '*mlx5_1 * 1  ACTIVE *ofa-v2-port*' "$shown"
DAT_OVERRIDE=<(datinfo --generate) expect_run "healthy: a generated file does not list shm" 0 \
	ofa-v2-port client

for i in {1..60}; do
	entry "dead$i" "mthca$i 1" libdaploscm.so.2
done >long.conf
entry absent-ib 'absent0 0' libdaplofa.so.2 >>long.conf
entry last 'mlx5_1 1' libdaploucm.so.2 >>long.conf
DAT_OVERRIDE=long.conf expect_run "ten names reach line 62" 0 'runs on last' client --job
DAT_OVERRIDE=long.conf expect_run "the others keep their order" 0 'last,dead1,dead2,*,absent-ib' client
DAT_OVERRIDE=<(sed '$d' long.conf | cat - dropins.conf) \
	expect_run "or a discovered port" 0 'runs on ofa-v2-port' client --job
DAT_OVERRIDE=<(tail -n 3 long.conf) expect_run "a short list is as written" 0 dead60,absent-ib,last client
