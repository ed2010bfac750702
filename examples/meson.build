# SPDX-License-Identifier: BSD-3-Clause
# A project of its own. It uses an installed nucaslice, or else one in subprojects/nucaslice.
project('nucaslice-examples', 'c', default_options: ['buildtype=release'])

nucaslice = dependency('nucaslice-dpdk', fallback: 'nucaslice', default_options: ['tests=disabled'])
executable('reflect', 'reflect.c', dependencies: nucaslice)
executable('firewall', 'firewall.c', dependencies: nucaslice)
executable('nat', 'nat.c', dependencies: nucaslice)
