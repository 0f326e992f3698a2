#include "agent/workloads/gpu/devices.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/probes/pci_gpus.h"
#include "common/gpu_label.h"
#include "common/text.h"
#include "common/units.h"

namespace lockstep {
namespace {

// The answer to CL_DEVICE_TOPOLOGY_AMD, which newer headers no longer declare.
struct AmdTopology {
  cl_uint type;
  std::array<cl_uchar, 17> unused;
  cl_uchar bus;
  cl_uchar device;
  cl_uchar function;
};

// NVIDIA's drivers answer these, which the Khronos headers don't name.
constexpr cl_device_info kNvidiaBus = 0x4008;
constexpr cl_device_info kNvidiaSlot = 0x4009;
constexpr cl_device_info kNvidiaDomain = 0x400A;

template <typename Value>
bool ask_device(const cl::Device& device, cl_device_info what, Value& value) {
  return clGetDeviceInfo(device(), what, sizeof value, &value, nullptr) == CL_SUCCESS;
}

std::string bus_address_of(const cl::Device& device) {
  const std::string extensions = device.getInfo<CL_DEVICE_EXTENSIONS>();
  const auto offers = [&](const char* name) { return extensions.find(name) != std::string::npos; };
  const auto address = [](unsigned domain, uint8_t bus, unsigned slot, unsigned function) {
    return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", domain, bus, slot, function);
  };
  if (cl_device_pci_bus_info_khr info{};
      offers("cl_khr_pci_bus_info") && ask_device(device, CL_DEVICE_PCI_BUS_INFO_KHR, info)) {
    return address(info.pci_domain, info.pci_bus, info.pci_device, info.pci_function);
  }
  if (cl_uint bus = 0, slot = 0, domain = 0; offers("cl_nv_device_attribute_query") &&
                                             ask_device(device, kNvidiaBus, bus) &&
                                             ask_device(device, kNvidiaSlot, slot)) {
    ask_device(device, kNvidiaDomain, domain);
    return address(domain, bus, slot >> 3, slot & 7);
  }
  if (AmdTopology place{}; offers("cl_amd_device_attribute_query") &&
                           ask_device(device, CL_DEVICE_TOPOLOGY_AMD, place)) {
    return amd_gpu_address(
        fmt::format("{:02x}:{:02x}.{:x}", place.bus, place.device, place.function));
  }
  return {};
}

// ROCm's name for a device is its instruction set, which unlike cards share.
std::string model_of(const cl::Device& device) {
  std::string name(trim(device.getInfo<CL_DEVICE_NAME>()));
  std::array<char, 256> board{};
  if (!name.starts_with("gfx")) return name;
  clGetDeviceInfo(device(), CL_DEVICE_BOARD_NAME_AMD, board.size() - 1, board.data(), nullptr);
  return std::string(trim(fmt::format("{} ({}, {} units)", board.data(), name,
                                      device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>())));
}

// Drivers state an inner level. No card's last level is known to be larger than this.
uint64_t largest_likely_cache(const pb::GpuDevice& facts) {
  return facts.is_processor() ? 0 : std::min<uint64_t>(facts.memory_bytes() / 128, 256 * kMiB);
}

pb::GpuDevice describe_device(const cl::Device& device) {
  pb::GpuDevice facts;
  facts.set_name(printable(model_of(device)));
  facts.set_bus_address(bus_address_of(device));
  facts.set_driver(printable(device.getInfo<CL_DRIVER_VERSION>()));
  facts.set_memory_bytes(device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>());
  facts.set_largest_buffer_bytes(device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>());
  cl_device_fp_config doubles = 0;
  facts.set_has_f64(ask_device(device, CL_DEVICE_DOUBLE_FP_CONFIG, doubles) && doubles != 0);
  facts.set_is_processor((device.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_CPU) != 0);
  facts.set_cache_bytes(std::max<uint64_t>(device.getInfo<CL_DEVICE_GLOBAL_MEM_CACHE_SIZE>(),
                                           largest_likely_cache(facts)));
  return facts;
}

std::vector<Gpu> every_device() {
  cl_uint count = 0;
  // With no driver, a loader fails here.
  if (clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS || count == 0) {
    throw bad_input(
        "no OpenCL driver is installed; install the GPU maker's, which /etc/OpenCL/vendors then "
        "lists");
  }
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  std::vector<Gpu> gpus;
  for (const cl::Platform& platform : platforms) {
    std::vector<cl::Device> devices;
    platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
    // A second driver may offer a card again.
    const auto earlier = static_cast<ptrdiff_t>(gpus.size());
    for (const cl::Device& device : devices) {
      const pb::GpuDevice facts = describe_device(device);
      const auto is_same = [&](const Gpu& other) {
        return !facts.bus_address().empty() && other.facts.bus_address() == facts.bus_address();
      };
      if (std::none_of(gpus.begin(), gpus.begin() + earlier, is_same)) {
        gpus.push_back({device, facts});
      }
    }
  }
  return gpus;
}

std::string first_complaint(const cl::BuildError& error) {
  for (const auto& [device, log] : error.getBuildLog()) {
    for (const std::string& line : split(log, '\n')) {
      if (lower_case(line).find("error") != std::string::npos) return line.substr(0, 200);
    }
  }
  return fmt::format("error {}", error.err());
}

}  // namespace

std::vector<Gpu> find_gpus(bool any_type) {
  std::vector<Gpu> gpus;
  try {
    gpus = every_device();
  } catch (const cl::Error& error) {
    throw explain_gpu_error(error, "the OpenCL driver");
  }
  const size_t processors =
      std::erase_if(gpus, [&](const Gpu& gpu) { return gpu.facts.is_processor() && !any_type; });
  if (gpus.empty()) {
    throw bad_input(fmt::format(
        "OpenCL finds no GPU; check that the maker's driver is loaded and that the agent may open "
        "its files in /dev{}",
        processors > 0 ? ", or give --device-type any to test the processor" : ""));
  }
  std::ranges::stable_sort(gpus, {}, [](const Gpu& gpu) {
    return std::pair(gpu.facts.is_processor(), gpu.facts.bus_address());
  });
  for (size_t index = 0; index < gpus.size(); ++index) {
    gpus[index].label = gpu_label(index, gpus[index].facts.name(), gpus[index].facts.bus_address());
  }
  return gpus;
}

Error explain_gpu_error(const cl::Error& error, const std::string& label) {
  if (error.err() == CL_MEM_OBJECT_ALLOCATION_FAILURE || error.err() == CL_INVALID_BUFFER_SIZE ||
      error.err() == CL_OUT_OF_HOST_MEMORY) {
    return bad_input(fmt::format(
        "{} has too little free memory; lower --size, or end what else uses it", label));
  }
  return failure(
      fmt::format("{} failed in {} with OpenCL error {}; see the kernel's log for the "
                  "driver's reason",
                  label, error.what(), error.err()));
}

GpuQueue::GpuQueue(const Gpu& of)
    : gpu(of), context(of.device), queue(context, of.device, CL_QUEUE_PROFILING_ENABLE) {}

cl::Kernel GpuQueue::compile(const std::string& source, const char* name,
                             const std::string& flags) const {
  const cl::Program program(context, source);
  try {
    program.build(flags.c_str());
  } catch (const cl::BuildError& error) {
    throw failure(fmt::format("{} cannot compile the {} kernel ({}); upgrade its OpenCL driver",
                              gpu.label, name, printable(first_complaint(error))));
  }
  return {program, name};
}

}  // namespace lockstep
