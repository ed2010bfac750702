# SPDX-License-Identifier: BSD-3-Clause
harness = static_library('harness', 'harness.c', dependencies: [test_dep, nucaslice_dpdk_dep])
harness_objects = harness.extract_all_objects(recursive: false)

# Real DPDK programs. They take EAL options, which tests/e2e/test_driver.py gives them.
executable('pool_tests', 'main.c', 'objects.c', 'contract.c', 'homes.c', 'colors.c',
  'threads.c', 'sizes.c', 'counters.c', objects: harness_objects,
  include_directories: driver_internal_includes,
  dependencies: [test_dep, nucaslice_dpdk_dep])

# Linked statically, so that the linker can put a failing allocator, or a simulated machine, in the
# driver's way.
foreach name, wrapped : {'faults': ('malloc,--wrap=calloc,--wrap=rte_zmalloc_socket,'
                                    + '--wrap=rte_memzone_reserve'),
                         'follow': 'nuca_machine_host'}
  executable('pool_' + name, name + '.c',
    objects: harness_objects,
    link_whole: driver_static,
    link_with: libnucaslice.get_static_lib(),
    include_directories: driver_includes,
    dependencies: [test_dep, dpdk],
    link_args: '-Wl,--wrap=' + wrapped)
endforeach

executable('buggy', 'buggy.c', dependencies: dpdk, override_options: 'debug=true')
executable('pool_soak', 'soak.c', dependencies: nucaslice_dpdk_dep)
executable('pool_races', 'races.c', objects: harness_objects,
  dependencies: [test_dep, nucaslice_dpdk_dep])
executable('pool_prefilled', 'prefilled.c', objects: harness_objects,
  dependencies: [test_dep, nucaslice_dpdk_dep])

executable('flow_tests', 'flows.c', dependencies: [test_dep, tracker_dep])
executable('firewall', '../../examples/firewall.c', dependencies: nucaslice_dpdk_dep)
executable('nat', '../../examples/nat.c', dependencies: nucaslice_dpdk_dep)

executable('pool_slots', 'slots.c', dependencies: dpdk)
shared_module('fill_ops_table', 'fill_ops_table.c', dependencies: dpdk)
foreach name : ['pretend_nic', 'rx_observer']
  shared_module(name, name + '.c', dependencies: [dpdk, dependency('dl')])
endforeach
shared_module('count_at_free', 'count_at_free.c', dependencies: [dpdk, dependency('dl')],
  override_options: 'b_sanitize=none')
