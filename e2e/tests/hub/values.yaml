scheduling:
  userScheduler: {enabled: true}
singleuser:
  cloudMetadata: {blockWithIptables: true}
