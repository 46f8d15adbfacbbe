apiVersion: example.com/v1alpha1
kind: Widget
metadata:
  name: shop
spec:
  size: 3 # one for each zone
  mode: Fast
  host: shop.example.com
  ports:
    - num: 443
