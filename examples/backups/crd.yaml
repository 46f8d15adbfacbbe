apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: backups.example.com
spec:
  group: example.com
  scope: Namespaced
  names: { plural: backups, kind: Backup }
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
                bucket: { type: string }
                encrypt: { type: string }
                keepDays: { type: integer, minimum: 1, maximum: 365 }
                tags:
                  type: array
                  items:
                    type: object
                    required: [name, value]
                    properties: { name: { type: string }, value: { type: string } }
    - name: v1beta1
      served: true
      storage: false
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                target: { type: object, properties: { bucket: { type: string } } }
                encrypt: { type: boolean }
                keepDays: { type: integer, minimum: 1, maximum: 365 }
                tags:
                  type: array
                  items:
                    type: object
                    required: [name, value]
                    properties: { name: { type: string }, value: { type: string } }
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
                target: { type: object, properties: { bucket: { type: string } } }
                encrypt: { type: boolean }
                keepHours: { type: integer, minimum: 1, maximum: 8760 }
                tags: { type: object, additionalProperties: { type: string } }
