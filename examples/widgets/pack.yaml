# yaml-language-server: $schema=../../schemas/pack.schema.json
apiVersion: crdshift.dev/v1
kind: Pack
metadata: { name: widgets }
conversions:
  - group: example.com
    kind: Widget
    hops:
      - from: v1alpha1
        to: v1
        steps:
          - move: { from: spec.size, to: spec.scale.replicas }
          - mapValues: { path: spec.mode, values: { Fast: Burst } }
          - wrap: { from: spec.host, to: spec.hosts } # one value becomes a list
          - add: { path: spec.tier, default: standard } # only v1 has it
          - remove: { path: spec.legacy } # only v1alpha1 has it
          - each:
              path: spec.ports
              steps:
                - move: { from: num, to: number }
                - add: { path: protocol }
