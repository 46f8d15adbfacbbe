apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.example.com
spec:
  group: example.com
  scope: Namespaced
  names: { plural: widgets, kind: Widget }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size: { type: integer, format: int64 }
                mode: { type: string, enum: [Fast, Steady] }
                host: { type: string }
                legacy: { type: boolean }
                ports:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [num]
                  items:
                    type: object
                    required: [num]
                    properties:
                      num: { type: integer }
    - name: v1
      served: true
      storage: false
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                scale:
                  type: object
                  properties:
                    replicas: { type: integer, format: int64 }
                mode: { type: string, enum: [Burst, Steady] }
                hosts: { type: array, items: { type: string } }
                tier: { type: string }
                ports:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [number]
                  items:
                    type: object
                    required: [number]
                    properties:
                      number: { type: integer }
                      protocol: { type: string, enum: [TCP, UDP] }
