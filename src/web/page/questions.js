// Questions that need no knowledge of the language, each with its spec and how to show it.

/** @typedef {{group: string, text: string, spec: string, by?: string, panel?: string}} Question */

/** @type {Question[]} */
export const QUESTIONS = [
  { group: 'CPU', text: 'What runs on each CPU?', spec: 'spans:cpu' },
  { group: 'CPU', text: 'Which code uses the CPU?', spec: 'profile:99hz | stack both', by: 'process', panel: 'flame' },
  { group: 'CPU', text: 'Which code blocks?', spec: 'spans:offcpu if duration > 1ms | stack both', by: 'process', panel: 'flame' },
  { group: 'CPU', text: 'What is each thread doing?', spec: 'wait:*', by: 'thread' },
  { group: 'CPU', text: 'Who waits for a CPU?', spec: 'spans:runqueue', by: 'process', panel: 'latency' },
  { group: 'CPU', text: 'How long do interrupts take?', spec: 'spans:irq', panel: 'latency' },
  { group: 'Processes', text: 'What is being started?', spec: 'spans:process', by: 'process' },
  { group: 'Processes', text: 'Who signals whom?', spec: 'signal:signal_generate', by: 'process' },
  { group: 'System calls', text: 'Which are made most?', spec: 'spans:syscall | stats count, p99 duration by syscall | every 1s' },
  { group: 'System calls', text: 'Which are slow?', spec: 'spans:syscall if duration > 10ms', by: 'process', panel: 'latency' },
  { group: 'System calls', text: 'Why is a call slow?', spec: 'spans:syscall if duration > 10ms; wait:*', by: 'thread', panel: 'why' },
  { group: 'System calls', text: 'Which fail, and how?', spec: 'spans:syscall if ret < 0 | count by comm, syscall, error' },
  { group: 'Files and disks', text: 'Which files are opened?', spec: 'syscalls:sys_enter_openat | select filename, flags', by: 'process' },
  { group: 'Files and disks', text: 'How slow are the disks?', spec: 'spans:block', by: 'process', panel: 'latency' },
  { group: 'Network', text: 'Who connects where?', spec: 'syscalls:sys_enter_connect', by: 'process' },
  { group: 'Network', text: 'What is retransmitted?', spec: 'tcp:tcp_retransmit_skb' },
];
