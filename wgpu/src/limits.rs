//! Limits, to and from C.

use crate::abi::WGPULimits;

macro_rules! limits {
    ($($c:ident = $rust:ident,)*) => {
        pub fn write(limits: &wgpu::Limits, out: &mut WGPULimits) {
            $(out.$c = limits.$rust;)*
        }

        /// Those that C has no name for are left as they are.
        pub fn read(given: &WGPULimits, out: &mut wgpu::Limits) {
            $(out.$rust = given.$c;)*
        }
    };
}

limits! {
    maxTextureDimension1D = max_texture_dimension_1d,
    maxTextureDimension2D = max_texture_dimension_2d,
    maxTextureDimension3D = max_texture_dimension_3d,
    maxTextureArrayLayers = max_texture_array_layers,
    maxBindGroups = max_bind_groups,
    maxBindGroupsPlusVertexBuffers = max_bind_groups_plus_vertex_buffers,
    maxBindingsPerBindGroup = max_bindings_per_bind_group,
    maxDynamicUniformBuffersPerPipelineLayout = max_dynamic_uniform_buffers_per_pipeline_layout,
    maxDynamicStorageBuffersPerPipelineLayout = max_dynamic_storage_buffers_per_pipeline_layout,
    maxSampledTexturesPerShaderStage = max_sampled_textures_per_shader_stage,
    maxSamplersPerShaderStage = max_samplers_per_shader_stage,
    maxStorageBuffersPerShaderStage = max_storage_buffers_per_shader_stage,
    maxStorageTexturesPerShaderStage = max_storage_textures_per_shader_stage,
    maxUniformBuffersPerShaderStage = max_uniform_buffers_per_shader_stage,
    maxUniformBufferBindingSize = max_uniform_buffer_binding_size,
    maxStorageBufferBindingSize = max_storage_buffer_binding_size,
    minUniformBufferOffsetAlignment = min_uniform_buffer_offset_alignment,
    minStorageBufferOffsetAlignment = min_storage_buffer_offset_alignment,
    maxVertexBuffers = max_vertex_buffers,
    maxBufferSize = max_buffer_size,
    maxVertexAttributes = max_vertex_attributes,
    maxVertexBufferArrayStride = max_vertex_buffer_array_stride,
    maxInterStageShaderVariables = max_inter_stage_shader_variables,
    maxColorAttachments = max_color_attachments,
    maxColorAttachmentBytesPerSample = max_color_attachment_bytes_per_sample,
    maxComputeWorkgroupStorageSize = max_compute_workgroup_storage_size,
    maxComputeInvocationsPerWorkgroup = max_compute_invocations_per_workgroup,
    maxComputeWorkgroupSizeX = max_compute_workgroup_size_x,
    maxComputeWorkgroupSizeY = max_compute_workgroup_size_y,
    maxComputeWorkgroupSizeZ = max_compute_workgroup_size_z,
    maxComputeWorkgroupsPerDimension = max_compute_workgroups_per_dimension,
    maxImmediateSize = max_immediate_size,
}
