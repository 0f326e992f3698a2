#include "controller/fleet/pod_manifest.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/error.h"
#include "common/text.h"
#include "common/version.h"

namespace lockstep {
namespace {

// The agent's key and flags come on standard input, as they do over ssh, so no Secret holds them.
// A pod that nobody attaches to ends by itself. There are no limits, which an agent would measure,
// and no fsGroup, with which the kubelet would change every file on the claim.
constexpr std::string_view kPodManifest = R"(---
apiVersion: v1
kind: Pod
metadata:
  name: {name}
  labels: {{app.kubernetes.io/managed-by: lockstep, {label}: "{run}"}}
  annotations:
    karpenter.sh/do-not-disrupt: "true"
    cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  enableServiceLinks: false
  terminationGracePeriodSeconds: 5
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchFields: [{{key: metadata.name, operator: In, values: ["{node}"]}}]
  securityContext:
    runAsNonRoot: true
    runAsUser: 7440
    runAsGroup: 7440
    seccompProfile: {{type: RuntimeDefault}}
  containers:
    - name: agent
      {image}
      command: [sh, -c, "timeout 900 sh -c 'read go' && exec sh"]
      stdin: true
      stdinOnce: true
      resources: {{requests: {{cpu: 100m, memory: 64Mi}}}}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {{drop: [ALL]}}
      volumeMounts:
        - {{name: tmp, mountPath: /tmp}}
        - {{name: target, mountPath: /target}}
  volumes:
    - {{name: tmp, emptyDir: {{}}}}
    - {{name: target, {volume}}}
)";

std::string kubernetes_name(const std::string& name, std::string_view of) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("._-/:@").find(c) != std::string_view::npos;
  };
  if (!name.empty() && name.front() != '-' && std::ranges::all_of(name, is_plain)) return name;
  throw bad_input(fmt::format("'{}' cannot be the name of {}; give it as kubectl shows it",
                              printable(name), of));
}

}  // namespace

std::string pod_manifest(const KubernetesSpec& spec, const std::string& name,
                         const std::string& run, const std::string& node) {
  const std::string volume = spec.claim.empty()
                                 ? "emptyDir: {}"
                                 : fmt::format("persistentVolumeClaim: {{claimName: \"{}\"}}",
                                               kubernetes_name(spec.claim, "a claim"));
  // No registry has the default, and whatever took its name there would be given the claim.
  const std::string image =
      spec.image.empty()
          ? fmt::format("image: \"lockstep:{}\"\n      imagePullPolicy: Never", release_version())
          : fmt::format("image: \"{}\"", kubernetes_name(spec.image, "an image"));
  return fmt::format(kPodManifest, fmt::arg("name", name), fmt::arg("label", kRunLabel),
                     fmt::arg("run", run), fmt::arg("node", kubernetes_name(node, "a node")),
                     fmt::arg("image", image), fmt::arg("volume", volume));
}

}  // namespace lockstep
