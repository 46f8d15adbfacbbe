# What each built-in pack touches. The chart derives its RBAC from this.
# An entry has the keys of one in `customPacks`, without `source` and `format`.
karpenter:
  converts:
    - ec2nodeclasses.karpenter.k8s.aws
    - nodeclaims.karpenter.sh
    - nodepools.karpenter.sh
kanister:
  validates:
    - blueprints.cr.kanister.io
