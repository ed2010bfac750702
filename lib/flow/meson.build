# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files('parse_link.c', 'parse_ip.c')
