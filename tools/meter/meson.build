# SPDX-License-Identifier: BSD-3-Clause
# What needs no library beyond ours goes with the other tools: `bench flows` uses it.
tools_sources += files('records/counts.c', 'ticker.c')
capture_sources = files('capture/capture.c', 'capture/decompress.c', 'capture/filter.c',
  'capture/foreign.c', 'capture/pcap.c', 'capture/pcapng.c', 'capture/stream.c')
meter_sources = files('records/aligned.c', 'records/ipfix.c',
  'records/text.c', 'records/top.c', 'sinks/connection.c', 'sinks/exporter.c',
  'sinks/local_queue.c', 'sinks/output.c', 'sinks/queue.c', 'sinks/rotation.c', 'sinks/writer.c')
