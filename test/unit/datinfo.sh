# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# Every mode of datinfo, as text and as JSON, on fake providers.
# shellcheck source=registry.sh
. "${top_srcdir:?}/test/unit/registry.sh"

# expect_json TITLE PYTHON-EXPRESSION ARGUMENT...: the expression sees the output as o.
expect_json() {
	expect "$1" True "$(datinfo --json "${@:3}" 2>/dev/null |
		python3 -c "import json, sys; o = json.load(sys.stdin); print(($2) or o)" 2>&1)"
}

{
	entry absent 'absent0 1'
	entry good 'mlx5_0 1'
	entry gone '' libdatgone.so
	entry good 'mlx5_1 1'
	entry old mlx5_0 | sed s/u2.0/u1.2/
	entry off mlx5_0 | sed 's/ default/ nondefault/'
	entry shy decline
} >dat.conf
export DAT_OVERRIDE=dat.conf

expect_run "the table is in the order that programs get" 0 \
	'#  NAME    STATE        PROVIDER       DEVICE     ADDRESS    SOURCE
1  absent  unavailable  libdatfake.so  absent0 1  -          dat.conf:1
2  good    ready        libdatfake.so  mlx5_0 1   127.0.0.1  dat.conf:2
2  good    standby      libdatfake.so  mlx5_1 1   127.0.0.1  dat.conf:4
3  gone    no-library   libdatgone.so  -          -          dat.conf:3
4  old     wrong-api    libdatfake.so  mlx5_0     -          dat.conf:5
5  shy     unavailable  libdatfake.so  decline    -          dat.conf:7
-  off     nondefault   libdatfake.so  mlx5_0     -          dat.conf:6
# is the order in which programs try them.

absent: no device absent0 1
gone: cannot load*' datinfo
expect_json "the table as JSON" \
	'[(a["name"], a["state"], a["line"], a["address"], a["reason"]) for a in o["adapters"][:2]] ==
	 [("good", "ready", 2, "127.0.0.1", ""), ("absent", "unavailable", 1, "", "no device absent0 1")]'
DAT_OVERRIDE=missing.conf expect_run "no configuration" 1 'missing.conf: error: cannot read*' datinfo
expect_run "--names" 0 $'absent\ngood\ngone\nold\nshy' datinfo --names
expect_json "--names as JSON" 'o["names"] == ["absent", "good", "gone", "old", "shy"]' --names

expect_run "an adapter's attributes" 0 'good opens.*line  *2*max_eps  *42*FAKE  *TRUE' datinfo good
expect_json "attributes as JSON" \
	'o["opens"] and o["entry"]["line"] == 2 and o["adapter"]["max_eps"] == 42 and
	 o["adapter"]["max_srqs"] == -2 and o["adapter"]["max_lmr_virtual_address"] == "0x" + "f" * 16
	 and o["provider_specific_attr"] == {"FAKE": "TRUE"}' good
expect_run "the steps to a missing device" 1 \
	'absent does not open: DAT_INVALID_ADDRESS (0x80120000)

dat.conf:1
  ok     entry    API 2.0, default
  ok     library  /*/libdatfake.so
  ok     provider given "absent0 1"
  FAILED device   no device absent0 1
  What to do: *' datinfo absent
expect_run "a missing library" 1 '*FAILED library  cannot load*What to do: install*' datinfo gone
expect_run "a provider that declines" 1 '*FAILED provider *What to do: *field 7*' datinfo shy
expect_run "an old entry" 1 '*DAT_MAJOR_NOT_FOUND*FAILED entry *API 1.2*' datinfo old
expect_run "an unknown name" 1 '*looked in dat.conf*nearest name is "good" (dat.conf:2)*' datinfo god
expect_run "a name that is near none" 1 '!(*nearest*)' datinfo site-fast
expect_json "steps as JSON" \
	'not o["opens"] and o["status"] == "DAT_PROVIDER_NOT_FOUND/DAT_NAME_NOT_REGISTERED" and
	 o["entries"][0]["failed_step"] == "library"' gone

expect_run "--check" 1 '*:3: warning: gone: cannot load*:4: warning: good: same name as dat.conf:2*
entries: 7, ready: 1, errors: 0, warnings: 3' datinfo --check
expect_json "--check as JSON" \
	'o["warnings"] == 3 and [f["line"] for f in o["findings"] if f["severity"] == "warning"] == [3, 4, 7]' \
	--check
for i in 1 2 3 4 5 6 7; do entry "absent$i" absent; done >order.conf
entry '*' '' >>order.conf
expect_run "an adapter in eighth place is seen" 0 '*warnings: 0' datinfo --check order.conf
entry absent8 absent >>order.conf
expect_run "one in ninth place is not" 1 '*:8: warning: found-first: *number 9*only the first 8*' \
	datinfo --check - <order.conf
expect_run "--check with nothing that opens" 1 '*warning: no adapter opens*' \
	datinfo --check <(entry a absent)
DAT_OVERRIDE=order.conf expect_run "a long table's reasons are cut short" 0 '*For the other 3, *' datinfo

{
	cat dat.conf
	entry '"a \"b\\"' 'mlx5_0 \"'
	entry '*' ''
} >odd.conf
DAT_OVERRIDE=odd.conf datinfo --generate >generated.conf
expect_run "a generated file is clean" 0 'entries: 5, ready: 5, errors: 0, warnings: 0' \
	datinfo --check generated.conf
DAT_OVERRIDE=generated.conf expect_json "and means the same" \
	'[(e["name"], e["ia_params"], e["discovered"]) for e in o["entries"][:3]] ==
	 [("good", "mlx5_0 1", False), ("a \"b\\", "mlx5_0 \"", False), ("found-first", "mlx5_0 1", False)]' \
	--generate
DAT_OVERRIDE=<(entry a absent) expect_run "nothing to generate" 1 '*no adapter opens*' datinfo --generate

DAPL_FAKE_RETRIES=5 DAPL_FAKE_OLD=1 DAPL_TYPO=1 expect_run "--env" 0 \
	'libdat2.so.2*DAT_OVERRIDE=dat.conf*DAT_DBG_TYPE is unset; value 0x1*libdatfake.so
  DAPL_FAKE_RETRIES=5; value 5, default 3
      How often to try.
      Takes a number from 0 to 7.*DAPL_FAKE_OLD=1; it has no effect*unknown: DAPL_TYPO is set*' datinfo --env -v
expect_run "--env leaves out what is unset" 0 '!(*is unset*)' datinfo --env
DAPL_FAKE_RETRIES=9 expect_run "a bad value" 1 '*DAPL_FAKE_RETRIES=9 is not valid; value 3*' datinfo --env
DAPL_FAKE_RETRIES=5 DAPL_TYPO=1 expect_json "--env as JSON, each setting once" \
	'"DAPL_TYPO" in o["unknown"] and "DAPL_FAKE_RETRIES" not in o["unknown"] and
	 [s["value"] for s in o["settings"] if s["name"] == "DAPL_FAKE_RETRIES"] == [5]' --env

entry $'e\033c\xff' mlx5_0 >control.conf
DAT_OVERRIDE=control.conf expect_run "control characters are escaped" 0 '*1  e?x1bc?xff  ready*' datinfo
DAT_OVERRIDE=control.conf expect_json "and stay text in JSON" \
	'o["adapters"][0]["name"] == "e\x1bc\ufffd" and o["findings"][0]["line"] == 1'

on_terminal() {
	TERM=xterm script -qec datinfo /dev/null </dev/null | grep -c $'\033'
}

expect "colour on a terminal" '[1-9]*' "$(NO_COLOR='' on_terminal)"
expect "none with NO_COLOR" 0 "$(NO_COLOR=1 on_terminal)"

expect_run "--version" 0 'datinfo (dapl-ng) *libdat2 (dapl-ng) *, uDAPL 2.0' datinfo --version
expect_run "--help" 0 'Usage: datinfo*' datinfo --help
expect_run "an unknown option" 2 "datinfo: *--bogus*datinfo --help*" datinfo --bogus
expect_run "two modes" 2 '*only one of*' datinfo --env --check
expect_run "two names" 2 '*too many*' datinfo a b
expect_run "an empty argument" 2 '*empty*' datinfo --check ''
expect_run "a full disk" 1 '*No space left*' sh -c 'datinfo --generate >/dev/full'

completions() {
	local COMP_WORDS=(datinfo "$1") COMP_CWORD=1

	_datinfo datinfo
	echo "${COMPREPLY[*]}"
}

# shellcheck source=../../tools/datinfo/completion/datinfo
. "$top_srcdir/tools/datinfo/completion/datinfo"
expect "names are completed" 'good gone' "$(completions go)"
expect "every option is completed" "$(datinfo --help | grep -o -- ' --[a-z]*' | sort -u | xargs)" \
	"$(completions -)"
