# SPDX-License-Identifier: BSD-3-Clause
cli_sources += files('classify.c', 'probe.c', 'show.c')
