/* The OpenCL functions that the layer wraps or calls: FUNCTION(slot, result, name, parameters...).
 * The slot is the function's place in a dispatch table. records.py reads this list too. */

FUNCTION(1, cl_int, clGetPlatformInfo, cl_platform_id, cl_uint, size_t, void *, size_t *)
FUNCTION(2, cl_int, clGetDeviceIDs, cl_platform_id, cl_bitfield, cl_uint, cl_device_id *, cl_uint *)
FUNCTION(3, cl_int, clGetDeviceInfo, cl_device_id, cl_uint, size_t, void *, size_t *)
FUNCTION(4, cl_context, clCreateContext, const intptr_t *, cl_uint, const cl_device_id *,
         context_callback, void *, cl_int *)
FUNCTION(5, cl_context, clCreateContextFromType, const intptr_t *, cl_bitfield, context_callback,
         void *, cl_int *)
FUNCTION(6, cl_int, clRetainContext, cl_context)
FUNCTION(7, cl_int, clReleaseContext, cl_context)
FUNCTION(8, cl_int, clGetContextInfo, cl_context, cl_uint, size_t, void *, size_t *)
FUNCTION(9, cl_command_queue, clCreateCommandQueue, cl_context, cl_device_id, cl_bitfield, cl_int *)
FUNCTION(10, cl_int, clRetainCommandQueue, cl_command_queue)
FUNCTION(11, cl_int, clReleaseCommandQueue, cl_command_queue)
FUNCTION(12, cl_int, clGetCommandQueueInfo, cl_command_queue, cl_uint, size_t, void *, size_t *)
FUNCTION(14, cl_mem, clCreateBuffer, cl_context, cl_bitfield, size_t, void *, cl_int *)
FUNCTION(15, cl_mem, clCreateImage2D, cl_context, cl_bitfield, const cl_image_format *, size_t,
         size_t, size_t, void *, cl_int *)
FUNCTION(16, cl_mem, clCreateImage3D, cl_context, cl_bitfield, const cl_image_format *, size_t,
         size_t, size_t, size_t, size_t, void *, cl_int *)
FUNCTION(17, cl_int, clRetainMemObject, cl_mem)
FUNCTION(18, cl_int, clReleaseMemObject, cl_mem)
FUNCTION(20, cl_int, clGetMemObjectInfo, cl_mem, cl_uint, size_t, void *, size_t *)
FUNCTION(21, cl_int, clGetImageInfo, cl_mem, cl_uint, size_t, void *, size_t *)
FUNCTION(22, cl_sampler, clCreateSampler, cl_context, cl_bool, cl_uint, cl_uint, cl_int *)
FUNCTION(23, cl_int, clRetainSampler, cl_sampler)
FUNCTION(24, cl_int, clReleaseSampler, cl_sampler)
FUNCTION(25, cl_int, clGetSamplerInfo, cl_sampler, cl_uint, size_t, void *, size_t *)
FUNCTION(26, cl_program, clCreateProgramWithSource, cl_context, cl_uint, const char **,
         const size_t *, cl_int *)
FUNCTION(27, cl_program, clCreateProgramWithBinary, cl_context, cl_uint, const cl_device_id *,
         const size_t *, const unsigned char **, cl_int *, cl_int *)
FUNCTION(28, cl_int, clRetainProgram, cl_program)
FUNCTION(29, cl_int, clReleaseProgram, cl_program)
FUNCTION(30, cl_int, clBuildProgram, cl_program, cl_uint, const cl_device_id *, const char *,
         program_callback, void *)
FUNCTION(32, cl_int, clGetProgramInfo, cl_program, cl_uint, size_t, void *, size_t *)
FUNCTION(33, cl_int, clGetProgramBuildInfo, cl_program, cl_device_id, cl_uint, size_t, void *,
         size_t *)
FUNCTION(34, cl_kernel, clCreateKernel, cl_program, const char *, cl_int *)
FUNCTION(35, cl_int, clCreateKernelsInProgram, cl_program, cl_uint, cl_kernel *, cl_uint *)
FUNCTION(36, cl_int, clRetainKernel, cl_kernel)
FUNCTION(37, cl_int, clReleaseKernel, cl_kernel)
FUNCTION(38, cl_int, clSetKernelArg, cl_kernel, cl_uint, size_t, const void *)
FUNCTION(39, cl_int, clGetKernelInfo, cl_kernel, cl_uint, size_t, void *, size_t *)
FUNCTION(40, cl_int, clGetKernelWorkGroupInfo, cl_kernel, cl_device_id, cl_uint, size_t, void *,
         size_t *)
FUNCTION(41, cl_int, clWaitForEvents, cl_uint, const cl_event *)
FUNCTION(42, cl_int, clGetEventInfo, cl_event, cl_uint, size_t, void *, size_t *)
FUNCTION(43, cl_int, clRetainEvent, cl_event)
FUNCTION(44, cl_int, clReleaseEvent, cl_event)
FUNCTION(45, cl_int, clGetEventProfilingInfo, cl_event, cl_uint, size_t, void *, size_t *)
FUNCTION(46, cl_int, clFlush, cl_command_queue)
FUNCTION(47, cl_int, clFinish, cl_command_queue)
FUNCTION(48, cl_int, clEnqueueReadBuffer, cl_command_queue, cl_mem, cl_bool, size_t, size_t, void *,
         cl_uint, const cl_event *, cl_event *)
FUNCTION(49, cl_int, clEnqueueWriteBuffer, cl_command_queue, cl_mem, cl_bool, size_t, size_t,
         const void *, cl_uint, const cl_event *, cl_event *)
FUNCTION(50, cl_int, clEnqueueCopyBuffer, cl_command_queue, cl_mem, cl_mem, size_t, size_t, size_t,
         cl_uint, const cl_event *, cl_event *)
FUNCTION(51, cl_int, clEnqueueReadImage, cl_command_queue, cl_mem, cl_bool, const size_t *,
         const size_t *, size_t, size_t, void *, cl_uint, const cl_event *, cl_event *)
FUNCTION(52, cl_int, clEnqueueWriteImage, cl_command_queue, cl_mem, cl_bool, const size_t *,
         const size_t *, size_t, size_t, const void *, cl_uint, const cl_event *, cl_event *)
FUNCTION(53, cl_int, clEnqueueCopyImage, cl_command_queue, cl_mem, cl_mem, const size_t *,
         const size_t *, const size_t *, cl_uint, const cl_event *, cl_event *)
FUNCTION(54, cl_int, clEnqueueCopyImageToBuffer, cl_command_queue, cl_mem, cl_mem, const size_t *,
         const size_t *, size_t, cl_uint, const cl_event *, cl_event *)
FUNCTION(55, cl_int, clEnqueueCopyBufferToImage, cl_command_queue, cl_mem, cl_mem, size_t,
         const size_t *, const size_t *, cl_uint, const cl_event *, cl_event *)
FUNCTION(56, void *, clEnqueueMapBuffer, cl_command_queue, cl_mem, cl_bool, cl_bitfield, size_t,
         size_t, cl_uint, const cl_event *, cl_event *, cl_int *)
FUNCTION(57, void *, clEnqueueMapImage, cl_command_queue, cl_mem, cl_bool, cl_bitfield,
         const size_t *, const size_t *, size_t *, size_t *, cl_uint, const cl_event *, cl_event *,
         cl_int *)
FUNCTION(58, cl_int, clEnqueueUnmapMemObject, cl_command_queue, cl_mem, void *, cl_uint,
         const cl_event *, cl_event *)
FUNCTION(59, cl_int, clEnqueueNDRangeKernel, cl_command_queue, cl_kernel, cl_uint, const size_t *,
         const size_t *, const size_t *, cl_uint, const cl_event *, cl_event *)
FUNCTION(60, cl_int, clEnqueueTask, cl_command_queue, cl_kernel, cl_uint, const cl_event *,
         cl_event *)
FUNCTION(61, cl_int, clEnqueueNativeKernel, cl_command_queue, native_function, void *, size_t,
         cl_uint, const cl_mem *, const void **, cl_uint, const cl_event *, cl_event *)
FUNCTION(62, cl_int, clEnqueueMarker, cl_command_queue, cl_event *)
FUNCTION(63, cl_int, clEnqueueWaitForEvents, cl_command_queue, cl_uint, const cl_event *)
FUNCTION(64, cl_int, clEnqueueBarrier, cl_command_queue)
FUNCTION(65, void *, clGetExtensionFunctionAddress, const char *)
FUNCTION(66, cl_mem, clCreateFromGLBuffer, cl_context, cl_bitfield, cl_uint, cl_int *)
FUNCTION(69, cl_mem, clCreateFromGLRenderbuffer, cl_context, cl_bitfield, cl_uint, cl_int *)
FUNCTION(72, cl_int, clEnqueueAcquireGLObjects, cl_command_queue, cl_uint, const cl_mem *, cl_uint,
         const cl_event *, cl_event *)
FUNCTION(73, cl_int, clEnqueueReleaseGLObjects, cl_command_queue, cl_uint, const cl_mem *, cl_uint,
         const cl_event *, cl_event *)
FUNCTION(81, cl_int, clSetEventCallback, cl_event, cl_int, event_callback, void *)
FUNCTION(82, cl_mem, clCreateSubBuffer, cl_mem, cl_bitfield, cl_uint, const void *, cl_int *)
FUNCTION(84, cl_event, clCreateUserEvent, cl_context, cl_int *)
FUNCTION(85, cl_int, clSetUserEventStatus, cl_event, cl_int)
FUNCTION(86, cl_int, clEnqueueReadBufferRect, cl_command_queue, cl_mem, cl_bool, const size_t *,
         const size_t *, const size_t *, size_t, size_t, size_t, size_t, void *, cl_uint,
         const cl_event *, cl_event *)
FUNCTION(87, cl_int, clEnqueueWriteBufferRect, cl_command_queue, cl_mem, cl_bool, const size_t *,
         const size_t *, const size_t *, size_t, size_t, size_t, size_t, const void *, cl_uint,
         const cl_event *, cl_event *)
FUNCTION(88, cl_int, clEnqueueCopyBufferRect, cl_command_queue, cl_mem, cl_mem, const size_t *,
         const size_t *, const size_t *, size_t, size_t, size_t, size_t, cl_uint, const cl_event *,
         cl_event *)
FUNCTION(93, cl_int, clCreateSubDevices, cl_device_id, const intptr_t *, cl_uint, cl_device_id *,
         cl_uint *)
FUNCTION(94, cl_int, clRetainDevice, cl_device_id)
FUNCTION(95, cl_int, clReleaseDevice, cl_device_id)
FUNCTION(96, cl_mem, clCreateImage, cl_context, cl_bitfield, const cl_image_format *,
         const cl_image_desc *, void *, cl_int *)
FUNCTION(98, cl_int, clCompileProgram, cl_program, cl_uint, const cl_device_id *, const char *,
         cl_uint, const cl_program *, const char **, program_callback, void *)
FUNCTION(99, cl_program, clLinkProgram, cl_context, cl_uint, const cl_device_id *, const char *,
         cl_uint, const cl_program *, program_callback, void *, cl_int *)
FUNCTION(100, cl_int, clUnloadPlatformCompiler, cl_platform_id)
FUNCTION(101, cl_int, clGetKernelArgInfo, cl_kernel, cl_uint, cl_uint, size_t, void *, size_t *)
FUNCTION(102, cl_int, clEnqueueFillBuffer, cl_command_queue, cl_mem, const void *, size_t, size_t,
         size_t, cl_uint, const cl_event *, cl_event *)
FUNCTION(103, cl_int, clEnqueueFillImage, cl_command_queue, cl_mem, const void *, const size_t *,
         const size_t *, cl_uint, const cl_event *, cl_event *)
FUNCTION(104, cl_int, clEnqueueMigrateMemObjects, cl_command_queue, cl_uint, const cl_mem *,
         cl_bitfield, cl_uint, const cl_event *, cl_event *)
FUNCTION(105, cl_int, clEnqueueMarkerWithWaitList, cl_command_queue, cl_uint, const cl_event *,
         cl_event *)
FUNCTION(106, cl_int, clEnqueueBarrierWithWaitList, cl_command_queue, cl_uint, const cl_event *,
         cl_event *)
FUNCTION(107, void *, clGetExtensionFunctionAddressForPlatform, cl_platform_id, const char *)
FUNCTION(108, cl_mem, clCreateFromGLTexture, cl_context, cl_bitfield, cl_uint, cl_int, cl_uint,
         cl_int *)
FUNCTION(123, cl_command_queue, clCreateCommandQueueWithProperties, cl_context, cl_device_id,
         const cl_ulong *, cl_int *)
FUNCTION(124, cl_mem, clCreatePipe, cl_context, cl_bitfield, cl_uint, cl_uint,
         const intptr_t *, cl_int *)
FUNCTION(126, void *, clSVMAlloc, cl_context, cl_bitfield, size_t, cl_uint)
FUNCTION(127, void, clSVMFree, cl_context, void *)
FUNCTION(128, cl_int, clEnqueueSVMFree, cl_command_queue, cl_uint, void **, free_callback, void *,
         cl_uint, const cl_event *, cl_event *)
FUNCTION(129, cl_int, clEnqueueSVMMemcpy, cl_command_queue, cl_bool, void *, const void *, size_t,
         cl_uint, const cl_event *, cl_event *)
FUNCTION(130, cl_int, clEnqueueSVMMemFill, cl_command_queue, void *, const void *, size_t, size_t,
         cl_uint, const cl_event *, cl_event *)
FUNCTION(131, cl_int, clEnqueueSVMMap, cl_command_queue, cl_bool, cl_bitfield, void *, size_t,
         cl_uint, const cl_event *, cl_event *)
FUNCTION(132, cl_int, clEnqueueSVMUnmap, cl_command_queue, void *, cl_uint, const cl_event *,
         cl_event *)
FUNCTION(133, cl_sampler, clCreateSamplerWithProperties, cl_context, const cl_ulong *, cl_int *)
FUNCTION(134, cl_int, clSetKernelArgSVMPointer, cl_kernel, cl_uint, const void *)
FUNCTION(135, cl_int, clSetKernelExecInfo, cl_kernel, cl_uint, size_t, const void *)
FUNCTION(137, cl_kernel, clCloneKernel, cl_kernel, cl_int *)
FUNCTION(138, cl_program, clCreateProgramWithIL, cl_context, const void *, size_t, cl_int *)
FUNCTION(139, cl_int, clEnqueueSVMMigrateMem, cl_command_queue, cl_uint, const void **,
         const size_t *, cl_bitfield, cl_uint, const cl_event *, cl_event *)
FUNCTION(142, cl_int, clGetKernelSubGroupInfo, cl_kernel, cl_device_id, cl_uint, size_t,
         const void *, size_t, void *, size_t *)
FUNCTION(145, cl_int, clSetProgramSpecializationConstant, cl_program, cl_uint, size_t, const void *)
FUNCTION(146, cl_mem, clCreateBufferWithProperties, cl_context, const cl_ulong *, cl_bitfield,
         size_t, void *, cl_int *)
FUNCTION(147, cl_mem, clCreateImageWithProperties, cl_context, const cl_ulong *, cl_bitfield,
         const cl_image_format *, const cl_image_desc *, void *, cl_int *)
