# The providers and the benchmark add their own pages.
dist_doc_DATA += \
	docs/behaviour.md \
	docs/calls.md \
	docs/configuration.md \
	docs/diagnostics.md \
	docs/glossary.md \
	docs/inspecting.md \
	docs/installing.md \
	docs/limits.md \
	docs/migrating.md \
	docs/reliability.md \
	docs/tools.md

dist_developerdoc_DATA += \
	docs/developer/architecture.md \
	docs/developer/guest.md \
	docs/developer/packaging.md \
	docs/developer/swrc.md \
	docs/developer/testing.md \
	docs/developer/writing-a-provider.md
