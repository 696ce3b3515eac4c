# Latency and crashes of an app. The version is sent in the clear, and only splits the devices into
# groups. Region, latency and crashes are private. `ldpsim plan` says which quantiles need more.
name: App telemetry

domain:
  version: {values: ["1.9", "1.10", "2.0"], other: newer, public: true}
  region: {values: [americas, europe, asia]}
  latency: {min: 0, max: 800, bins: 16, clip: true}
  crashed: {values: [no, yes]}

population:
  mixture:
    - share: 7
      attributes:
        version: {weights: [3, 6, 0, 0]}
        region: {weights: [5, 3, 2]}
        latency: {scipy: lognorm, parameters: {s: 0.5, scale: 160}}
        crashed: {weights: [98, 2]}
    - share: 3   # the new release is slower, and crashes more
      attributes:
        version: {weights: [0, 0, 9, 1]}
        region: {weights: [2, 3, 5]}
        latency: {scipy: lognorm, parameters: {s: 0.5, scale: 240}}
        crashed: {weights: [90, 10]}

task:
  kind: estimate
  workload:
    - {quantiles: latency, at: [0.5, 0.95, 0.99], by: version}
    - {rate: crashed, by: version}
    - {rate: crashed, by: region}
    - {marginal: [version, region]}

methods: [auto, blocks, oue]   # only auto makes use of the public version
epsilon: [1, 2]
clients: [1e5, 1e6]
trials: 20
seed: 1
