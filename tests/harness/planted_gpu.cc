// Stands between an agent and the OpenCL library, and plants the fault that PLANT names.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>

namespace {

using Clock = std::chrono::steady_clock;

#define REAL(name) \
  reinterpret_cast<decltype(&(name))>(dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), #name))

bool planted(const std::string& fault) {
  const char* given = std::getenv("PLANT");
  return given != nullptr && fault == given;
}

thread_local int commands = 0;
thread_local Clock::time_point busy_until;

// With COMMAND_MS, every command takes that long, so the device's true speed is known.
std::chrono::nanoseconds command_time() {
  const char* given = std::getenv("COMMAND_MS");
  const std::chrono::milliseconds usual(given != nullptr ? std::stoi(given) : 0);
  return planted("throttle") && commands > 150 ? 2 * usual : usual;
}

// What ROCm says of a card at 02:00.0. Empty where the real driver answers.
std::string rocm_answer(cl_device_info question) {
  const auto bytes_of = [](auto value) {
    return std::string(reinterpret_cast<const char*>(&value), sizeof value);
  };
  const std::string end(1, '\0');
  constexpr cl_device_info kTopology = 0x4037;
  constexpr cl_device_info kBoardName = 0x4038;
  const std::map<cl_device_info, std::string> answers = {
      {CL_DEVICE_NAME, "gfx1010" + end},
      {kBoardName, "Radeon RX 5700" + end},
      {CL_DEVICE_EXTENSIONS, "cl_amd_device_attribute_query" + end},
      {CL_DEVICE_TYPE, bytes_of(cl_device_type{CL_DEVICE_TYPE_GPU})},
      {CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, bytes_of(cl_ulong{16384})},
      {kTopology, bytes_of(cl_uint{1}) + std::string(17, '\0') + '\2' + end + end}};
  const auto found = answers.find(question);
  return found == answers.end() ? "" : found->second;
}

}  // namespace

cl_int clWaitForEvents(cl_uint num_events, const cl_event* event_list) {
  if (++commands > 20 && planted("hang")) std::this_thread::sleep_for(std::chrono::hours(1));
  // A late waiter finds that the device went on with its queue.
  const bool was_idle = commands < 5 || Clock::now() - busy_until > 10 * command_time();
  busy_until = (was_idle ? Clock::now() : busy_until) + command_time();
  std::this_thread::sleep_until(busy_until);
  return REAL(clWaitForEvents)(num_events, event_list);
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info param_name, size_t size,
                               void* value, size_t* size_ret) {
  if (command_time().count() == 0) {
    return REAL(clGetEventProfilingInfo)(event, param_name, size, value, size_ret);
  }
  // It was queued as the command before it began.
  const int turns = param_name == CL_PROFILING_COMMAND_QUEUED ? 0
                    : param_name == CL_PROFILING_COMMAND_END  ? 2
                                                              : 1;
  *static_cast<cl_ulong*>(value) = turns * command_time().count();
  return CL_SUCCESS;
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint /*count*/, const char** strings,
                                     const size_t* /*lengths*/, cl_int* errcode_ret) {
  std::string source = strings[0];
  if (planted("no-compiler")) source += "not a kernel";
  // The kernel does half of its work.
  const size_t step = source.find("step += 16");
  if (planted("lazy") && step != std::string::npos) source.replace(step, 10, "step += 32");
  const char* text = source.c_str();
  return REAL(clCreateProgramWithSource)(context, 1, &text, nullptr, errcode_ret);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool /*blocking*/,
                           size_t offset, size_t size, void* ptr, cl_uint num_events_in_wait_list,
                           const cl_event* event_wait_list, cl_event* event) {
  const cl_int status = REAL(clEnqueueReadBuffer)(queue, buffer, CL_TRUE, offset, size, ptr,
                                                  num_events_in_wait_list, event_wait_list, event);
  // The first check, before the clock starts, still passes.
  if (planted("flipped-bit") && commands > 1) static_cast<char*>(ptr)[size - 1] ^= 1;
  return status;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name, size_t size, void* value,
                       size_t* size_ret) {
  if (const std::string answer = planted("rocm") ? rocm_answer(param_name) : ""; !answer.empty()) {
    if (value != nullptr) answer.copy(static_cast<char*>(value), size);
    if (size_ret != nullptr) *size_ret = answer.size();
    return CL_SUCCESS;
  }
  const cl_int status = REAL(clGetDeviceInfo)(device, param_name, size, value, size_ret);
  // So that the real work is done well within the made-up time.
  if (command_time().count() > 0 && param_name == CL_DEVICE_MAX_MEM_ALLOC_SIZE) {
    *static_cast<cl_ulong*>(value) = 2 << 20;
  }
  if (planted("no-f64") && param_name == CL_DEVICE_DOUBLE_FP_CONFIG) {
    std::fill_n(static_cast<char*>(value), size, 0);
  }
  return status;
}
