# SPDX-License-Identifier: BSD-3-Clause
cli_sources += files('command.c', 'lookups.c', 'stock.c', 'forwarder.c')
cli_deps += ports_dep
