import type { Component } from '../../api/plan.js';

/** What a Kubernetes minor no longer has. A component that is given one of these names does not start. */
export interface Removals {
  featureGates: string[];
  admissionPlugins: string[];
  flags: Partial<Record<Component, string[]>>;
  /** As `group/version`: those that `--runtime-config` may no longer name, even to switch them off. */
  apiVersions: string[];
  /** As `group/version/resource`. Other versions of these resources live on. */
  apis: string[];
  /** Likewise, but with no successor: their objects become unreadable, and cannot even be deleted. */
  abandonedApis: string[];
}

const NONE: Removals = {
  featureGates: [],
  admissionPlugins: [],
  flags: {},
  apiVersions: [],
  apis: [],
  abandonedApis: [],
};

function words(text: string): string[] {
  return text.trim().split(/\s+/);
}

// 1.30 to 1.34 are the differences between real binaries. The other minors come from source, and are incomplete.
const REMOVALS: Record<number, Partial<Removals>> = {
  29: {
    featureGates: words(`
      CSIMigrationvSphere CronJobTimeZone DownwardAPIHugePages GRPCContainerProbe JobMutableNodeSchedulingDirectives
      JobTrackingWithFinalizers LegacyServiceAccountTokenNoAutoGeneration MultiCIDRRangeAllocator OpenAPIV3
      ProbeTerminationGracePeriod RetroactiveDefaultStorageClass SeccompDefault TopologyManager
    `),
    apis: [
      'flowcontrol.apiserver.k8s.io/v1beta2/flowschemas',
      'flowcontrol.apiserver.k8s.io/v1beta2/prioritylevelconfigurations',
    ],
    abandonedApis: ['networking.k8s.io/v1alpha1/clustercidrs'],
  },
  30: {
    featureGates: words(`
      APISelfSubjectReview CSIMigrationAzureFile ExpandedDNSConfig ExperimentalHostUserNamespaceDefaulting
      IPTablesOwnershipCleanup KubeletPodResources KubeletPodResourcesGetAllocatable LegacyServiceAccountTokenTracking
      MinimizeIPTablesRestore ProxyTerminatingEndpoints RemoveSelfLink SecurityContextDeny
    `),
    admissionPlugins: ['SecurityContextDeny'],
  },
  31: {
    featureGates: words(`
      APIPriorityAndFairness CSIMigrationRBD CSINodeExpandSecret ConsistentHTTPGetHandlers
      CustomResourceValidationExpressions DefaultHostNetworkHostPortsInPodTemplates InTreePluginAWSUnregister
      InTreePluginAzureDiskUnregister InTreePluginAzureFileUnregister InTreePluginGCEUnregister
      InTreePluginOpenStackUnregister InTreePluginRBDUnregister InTreePluginvSphereUnregister JobReadyPods
      ReadWriteOncePod ServiceNodePortStaticSubrange SkipReadOnlyValidationGCE
    `),
    admissionPlugins: ['PersistentVolumeLabel'],
    flags: {
      'kube-apiserver': ['cloud-provider-gce-l7lb-src-cidrs', 'cloud-provider-gce-lb-src-cidrs'],
      'kube-controller-manager': words(`
        cloud-provider-gce-lb-src-cidrs horizontal-pod-autoscaler-downscale-delay
        horizontal-pod-autoscaler-upscale-delay volume-host-allow-local-loopback volume-host-cidr-denylist
      `),
      kubelet: words(`
        iptables-drop-bit iptables-masquerade-bit keep-terminated-pod-volumes
      `),
    },
    apiVersions: ['resource.k8s.io/v1alpha2'],
    apis: words(`
      networking.k8s.io/v1alpha1/ipaddresses networking.k8s.io/v1alpha1/servicecidrs
      resource.k8s.io/v1alpha2/podschedulingcontexts resource.k8s.io/v1alpha2/resourceclaimparameters
      resource.k8s.io/v1alpha2/resourceclaims resource.k8s.io/v1alpha2/resourceclaimtemplates
      resource.k8s.io/v1alpha2/resourceclasses resource.k8s.io/v1alpha2/resourceclassparameters
      resource.k8s.io/v1alpha2/resourceslices
    `),
  },
  32: {
    featureGates: words(`
      CloudDualStackNodeIPs DRAControlPlaneController HPAContainerMetrics KMSv2 KMSv2KDF
      LegacyServiceAccountTokenCleanUp MinDomainsInPodTopologySpread NewVolumeManagerReconstruction
      NodeOutOfServiceVolumeDetach PodHostIPs ServerSideApply ServerSideFieldValidation StableLoadBalancerNodeSet
      ValidatingAdmissionPolicy ZeroLimitedNominalConcurrencyShares
    `),
    apiVersions: ['coordination.k8s.io/v1alpha1'],
    apis: words(`
      admissionregistration.k8s.io/v1alpha1/validatingadmissionpolicies
      admissionregistration.k8s.io/v1alpha1/validatingadmissionpolicybindings
      authentication.k8s.io/v1alpha1/selfsubjectreviews coordination.k8s.io/v1alpha1/leasecandidates
      flowcontrol.apiserver.k8s.io/v1beta3/flowschemas
      flowcontrol.apiserver.k8s.io/v1beta3/prioritylevelconfigurations
    `),
    abandonedApis: ['resource.k8s.io/v1alpha3/podschedulingcontexts'],
  },
  33: {
    featureGates: words(`
      APIListChunking AdmissionWebhookMatchConditions AggregatedDiscoveryEndpoint AppArmor AppArmorFields CPUManager
      DisableCloudProviders DisableKubeletCloudCredentialProviders EfficientWatchResumption JobPodFailurePolicy
      KubeProxyDrainingTerminatingNodes PDBUnhealthyPodEvictionPolicy PersistentVolumeLastPhaseTransitionTime
      RemainingItemCount VolumeCapacityPriority WatchBookmark
    `),
    flags: {
      'kube-apiserver': ['cloud-config', 'cloud-provider'],
    },
    apis: ['authentication.k8s.io/v1beta1/selfsubjectreviews'],
  },
  34: {
    featureGates: words(`
      DevicePluginCDIDevices ElasticIndexedJob LegacySidecarContainers PodDisruptionConditions StatefulSetStartOrdinal
    `),
    flags: {
      kubelet: ['cloud-config', 'register-schedulable'],
    },
    apiVersions: ['networking.k8s.io/v1alpha1'],
    apis: words(`
      admissionregistration.k8s.io/v1beta1/validatingadmissionpolicies
      admissionregistration.k8s.io/v1beta1/validatingadmissionpolicybindings resource.k8s.io/v1alpha3/deviceclasses
      resource.k8s.io/v1alpha3/resourceclaims resource.k8s.io/v1alpha3/resourceclaimtemplates
      resource.k8s.io/v1alpha3/resourceslices
    `),
  },
  35: {
    featureGates: words(`
      AllowServiceLBStatusOnNonLB SizeMemoryBackedVolumes UserNamespacesPodSecurityStandards
    `),
    flags: {
      kubelet: ['pod-infra-container-image'],
    },
    apiVersions: ['storagemigration.k8s.io/v1alpha1'],
    apis: words(`
      certificates.k8s.io/v1alpha1/podcertificaterequests storage.k8s.io/v1alpha1/volumeattributesclasses
      storagemigration.k8s.io/v1alpha1/storageversionmigrations
    `),
  },
  36: {
    featureGates: words(`
      CSIMigrationPortworx HonorPVReclaimPolicy InTreePluginPortworxUnregister WatchFromStorageWithoutResourceVersion
    `),
    apiVersions: ['autoscaling/v2beta1', 'autoscaling/v2beta2', 'scheduling.k8s.io/v1alpha1'],
    apis: ['scheduling.k8s.io/v1alpha1/workloads'],
  },
  37: {
    featureGates: words(`
      AnyVolumeDataSource DeclarativeValidationTakeover GangScheduling PreventStaticPodAPIReferences
      WorkloadAwarePreemption
    `),
    flags: {
      kubelet: words(`
        application-metrics-count-limit boot-id-file container-hints containerd containerd-namespace
        enable-load-reader event-storage-age-limit event-storage-event-limit global-housekeeping-interval
        log-cadvisor-usage machine-id-file storage-driver-buffer-duration storage-driver-db storage-driver-host
        storage-driver-password storage-driver-secure storage-driver-table storage-driver-user
      `),
    },
    apiVersions: ['scheduling.k8s.io/v1alpha2'],
    apis: words(`
      certificates.k8s.io/v1alpha1/clustertrustbundles networking.k8s.io/v1beta1/ipaddresses
      networking.k8s.io/v1beta1/servicecidrs storage.k8s.io/v1beta1/volumeattributesclasses
    `),
    abandonedApis: ['scheduling.k8s.io/v1alpha2/podgroups', 'scheduling.k8s.io/v1alpha2/workloads'],
  },
};

export function removalsIn(minor: number): Removals {
  return { ...NONE, ...REMOVALS[minor] };
}
