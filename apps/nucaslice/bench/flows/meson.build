# SPDX-License-Identifier: BSD-3-Clause
cli_sources += files('command.c', 'forwarder.c', 'hash_table.c', 'tables.c')
cli_deps += tracker_dep
