#pragma once

// The Khronos C++ bindings, over a library that is loaded at its first use, so that an agent
// starts on a host that has none.

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_TARGET_OPENCL_VERSION 120

#include <CL/opencl.h>

#include <algorithm>
#include <array>

namespace lockstep {

// Throws bad_input if there is no library, or if it lacks the function.
void* opencl_function(const char* name);

template <size_t Length>
struct OpenClName {
  constexpr OpenClName(const char (&name)[Length]) { std::copy_n(name, Length, text.begin()); }
  std::array<char, Length> text{};
};

template <OpenClName Name, typename Function>
struct OpenClEntry;

template <OpenClName Name, typename Result, typename... Arguments>
struct OpenClEntry<Name, Result(Arguments...)> {
  static Result call(Arguments... arguments) {
    static const auto kFunction =
        reinterpret_cast<Result (*)(Arguments...)>(opencl_function(Name.text.data()));
    return kFunction(arguments...);
  }
};

}  // namespace lockstep

// The bindings call these by name. One that is used and not listed here fails to link.
#define LOCKSTEP_LOADED(name) lockstep::OpenClEntry<#name, decltype(::name)>::call
#define clBuildProgram LOCKSTEP_LOADED(clBuildProgram)
#define clCreateBuffer LOCKSTEP_LOADED(clCreateBuffer)
#define clCreateCommandQueue LOCKSTEP_LOADED(clCreateCommandQueue)
#define clCreateContext LOCKSTEP_LOADED(clCreateContext)
#define clCreateKernel LOCKSTEP_LOADED(clCreateKernel)
#define clCreateProgramWithSource LOCKSTEP_LOADED(clCreateProgramWithSource)
#define clEnqueueFillBuffer LOCKSTEP_LOADED(clEnqueueFillBuffer)
#define clEnqueueMapBuffer LOCKSTEP_LOADED(clEnqueueMapBuffer)
#define clEnqueueNDRangeKernel LOCKSTEP_LOADED(clEnqueueNDRangeKernel)
#define clEnqueueReadBuffer LOCKSTEP_LOADED(clEnqueueReadBuffer)
#define clEnqueueUnmapMemObject LOCKSTEP_LOADED(clEnqueueUnmapMemObject)
#define clEnqueueWriteBuffer LOCKSTEP_LOADED(clEnqueueWriteBuffer)
#define clFinish LOCKSTEP_LOADED(clFinish)
#define clFlush LOCKSTEP_LOADED(clFlush)
#define clGetDeviceIDs LOCKSTEP_LOADED(clGetDeviceIDs)
#define clGetDeviceInfo LOCKSTEP_LOADED(clGetDeviceInfo)
#define clGetEventProfilingInfo LOCKSTEP_LOADED(clGetEventProfilingInfo)
#define clGetKernelWorkGroupInfo LOCKSTEP_LOADED(clGetKernelWorkGroupInfo)
#define clGetPlatformIDs LOCKSTEP_LOADED(clGetPlatformIDs)
#define clGetPlatformInfo LOCKSTEP_LOADED(clGetPlatformInfo)
#define clGetProgramBuildInfo LOCKSTEP_LOADED(clGetProgramBuildInfo)
#define clGetProgramInfo LOCKSTEP_LOADED(clGetProgramInfo)
#define clReleaseCommandQueue LOCKSTEP_LOADED(clReleaseCommandQueue)
#define clReleaseContext LOCKSTEP_LOADED(clReleaseContext)
#define clReleaseDevice LOCKSTEP_LOADED(clReleaseDevice)
#define clReleaseEvent LOCKSTEP_LOADED(clReleaseEvent)
#define clReleaseKernel LOCKSTEP_LOADED(clReleaseKernel)
#define clReleaseMemObject LOCKSTEP_LOADED(clReleaseMemObject)
#define clReleaseProgram LOCKSTEP_LOADED(clReleaseProgram)
#define clRetainCommandQueue LOCKSTEP_LOADED(clRetainCommandQueue)
#define clRetainContext LOCKSTEP_LOADED(clRetainContext)
#define clRetainDevice LOCKSTEP_LOADED(clRetainDevice)
#define clRetainEvent LOCKSTEP_LOADED(clRetainEvent)
#define clRetainKernel LOCKSTEP_LOADED(clRetainKernel)
#define clRetainMemObject LOCKSTEP_LOADED(clRetainMemObject)
#define clRetainProgram LOCKSTEP_LOADED(clRetainProgram)
#define clSetKernelArg LOCKSTEP_LOADED(clSetKernelArg)
#define clWaitForEvents LOCKSTEP_LOADED(clWaitForEvents)

#include <CL/opencl.hpp>
