# SPDX-License-Identifier: BSD-3-Clause
unit_tests += {
  'layout': {'sources': files('layout.c')},
  'place': {'sources': files('place.c')},
}
