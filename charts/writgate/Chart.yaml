apiVersion: v2
name: writgate
description: A gateway that makes the writes of AI agents safe
type: application
version: 0.1.0
appVersion: 0.1.0
# The first version whose preStop hooks can sleep without a shell.
kubeVersion: ">=1.30.0-0"
