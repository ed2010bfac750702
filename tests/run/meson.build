# SPDX-License-Identifier: BSD-3-Clause
# Programs that the tests of `run`, `compare` and `top` start.
executable('sessions', 'sessions.c', dependencies: dpdk, override_options: 'debug=true')
