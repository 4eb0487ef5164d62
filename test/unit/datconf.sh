# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# Files as people type them give the list, the findings and the opens of datconf/expected.tsv.
# shellcheck source=registry.sh
. "${top_srcdir:?}/test/unit/registry.sh"

cd "$top_srcdir/test/unit/datconf" || exit 99

# These rows are about the real providers, given a device that no host has.
if [[ -e $top_builddir/.libs/libdaploucm.so.2 ]]; then
	for row in azure-address:ofa-v2-ib0 azure-address-no-port:ofa-v2-ib0 iwarp-vendor:chelsio1; do
		expect "style-${row%:*}.conf: real provider" 'DAT_*no RDMA*:1)*' \
			"$(DAT_OVERRIDE=style-${row%:*}.conf client "${row#*:}" 2>&1)"
	done
	if compgen -G '/sys/class/infiniband/*' >/dev/null; then
		skip "style-real-providers-no-device.conf: this host has an RDMA device"
	else
		outcomes=$(DAT_OVERRIDE=style-real-providers-no-device.conf client scm ucm cma 2>&1)
		expect "no device: one code for all three" 1 "$(cut -d' ' -f1 <<<"$outcomes" | uniq | wc -l)"
		expect "no device: all three say so" 3 "$(grep -c 'no RDMA' <<<"$outcomes")"
	fi
else
	skip "the verbs providers are not built"
fi

# A bare name is found beside libdat2, so a copy of it gets fakes under the real providers' names.
cp "$libdat2" "$scratch"
cp "$top_builddir/.libs/libdatfake.so" "$scratch"
for provider in ofa oscm oucm; do
	ln -s libdatfake.so "$scratch/libdapl$provider.so.2"
done
libdat2=$scratch/libdat2.so.2

findings_of() {
	LD_LIBRARY_PATH=$scratch datinfo --check "$1" |
		grep -vE '^entries: |no adapter opens|: note: [^ ]+: no device [^;]*$' |
		cut -d: -f2- | paste -sd'|'
}

rows=0
while IFS=$'\t' read -r file list findings name outcome; do
	[[ $file != \#* ]] || continue
	((++rows))
	export DAT_OVERRIDE=$file
	[[ $findings != - ]] || findings=

	expect "$file: list" "$(printf %q "$list")" "$(client 2>"$scratch/stderr")"
	found=$(findings_of "$file")
	expect "$file: findings" "$findings" "$found"
	# A pattern could hide a finding, and a program must hear of just the parser's faults.
	faults=$(tr '|' '\n' <<<"$findings" | grep -E '(error|warning): ' | grep -cvE 'warning: (ia-.|hca0):')
	expect "$file: number of messages" "${findings//[^|]/} $faults" \
		"${found//[^|]/} $(grep -c " dat\[[0-9]*\]: $file:" "$scratch/stderr")"
	[[ $name == - ]] || expect "$file: open $name" "$outcome" "$(client "$name" 2>/dev/null)"
done <expected.tsv

files=(*.conf)
expect "every file has a row" "${#files[@]}" "$rows"
