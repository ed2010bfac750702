# SPDX-License-Identifier: BSD-3-Clause
cli_sources += files('apply.c', 'bench.c', 'bench_real.c', 'bench_simulated.c', 'bench_tenants.c',
  'curve.c', 'govern.c', 'host.c', 'picture.c', 'plan.c', 'traces.c', 'world.c',
  '../../../tests/sim/llc.c')
cli_deps += [capture_dep]
