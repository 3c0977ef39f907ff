# Values for version 1.5.0 of the Gateway API Inference Extension's chart `inferencepool`, which
# makes the InferencePool, its endpoint picker and a route to them. See docs/fleet.md.
inferencePool:
  targetPorts:
    - number: 8080
  modelServers:
    matchLabels: {app: coild}

experimentalHttpRoute:
  enabled: true
  inferenceGatewayName: inference-gateway
  # An answer that is not streamed is silent until its last token.
  requestTimeout: 30m

inferenceExtension:
  pluginsConfigFile: coild.yaml
  pluginsCustomConfig:
    # The picker refuses its older flags for the gauges' names, such as
    # --total-queued-requests-metric, and takes the names from this file.
    coild.yaml: |
      apiVersion: inference.networking.x-k8s.io/v1alpha1
      kind: EndpointPickerConfig
      plugins:
        - type: metrics-data-source
        - type: core-metrics-extractor
          parameters:
            defaultEngine: coild
            engineConfigs:
              - name: coild
                queuedRequestsSpec: coild_tasks_waiting
                runningRequestsSpec: coild_tasks_running
                kvUsageSpec: coild_kv_usage_ratio
        - type: prefix-cache-scorer
        - type: queue-scorer
        - type: kv-cache-utilization-scorer
      schedulingProfiles:
        - name: default
          plugins:
            - {pluginRef: prefix-cache-scorer, weight: 3}
            - {pluginRef: queue-scorer, weight: 2}
            - {pluginRef: kv-cache-utilization-scorer, weight: 2}
