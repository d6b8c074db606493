//! The vector instructions that the back end uses.

use iced_x86::Code;

use super::following;

/// A vector instruction, in each of its sizes and encodings.
#[derive(Debug, PartialEq, Eq)]
pub struct Form {
    /// The size that the two codes have. Each wider one follows in iced's list.
    narrowest: u8,
    vex: Code,
    evex: Code,
}

impl Form {
    /// The code for vectors of `bytes` bytes. Masks and the upper 16 registers need EVEX.
    pub fn code(&self, bytes: u8, needs_evex: bool) -> Code {
        let is_evex = needs_evex || bytes == 64 || self.vex == Code::INVALID;
        let narrowest = if is_evex { self.evex } else { self.vex };
        let code = following(narrowest, (bytes / self.narrowest).ilog2() as usize);
        debug_assert_eq!(code.mnemonic(), narrowest.mnemonic());
        code
    }
}

macro_rules! forms {
    ($($name:ident $narrowest:literal $vex:ident, $evex:ident;)*) => {
        $(pub const $name: &Form = &Form { narrowest: $narrowest, vex: Code::$vex, evex: Code::$evex };)*
    };
}

forms! {
    VADDPD 16 VEX_Vaddpd_xmm_xmm_xmmm128, EVEX_Vaddpd_xmm_k1z_xmm_xmmm128b64;
    VADDPS 16 VEX_Vaddps_xmm_xmm_xmmm128, EVEX_Vaddps_xmm_k1z_xmm_xmmm128b32;
    VADDSD 16 VEX_Vaddsd_xmm_xmm_xmmm64, EVEX_Vaddsd_xmm_k1z_xmm_xmmm64_er;
    VADDSS 16 VEX_Vaddss_xmm_xmm_xmmm32, EVEX_Vaddss_xmm_k1z_xmm_xmmm32_er;
    VANDNPS 16 VEX_Vandnps_xmm_xmm_xmmm128, EVEX_Vandnps_xmm_k1z_xmm_xmmm128b32;
    VANDPS 16 VEX_Vandps_xmm_xmm_xmmm128, EVEX_Vandps_xmm_k1z_xmm_xmmm128b32;
    VBLENDVPD 16 VEX_Vblendvpd_xmm_xmm_xmmm128_xmm, INVALID;
    VBLENDVPS 16 VEX_Vblendvps_xmm_xmm_xmmm128_xmm, INVALID;
    VCMPPD 16 VEX_Vcmppd_xmm_xmm_xmmm128_imm8, INVALID;
    VCMPPD_K 16 INVALID, EVEX_Vcmppd_kr_k1_xmm_xmmm128b64_imm8;
    VCMPPS 16 VEX_Vcmpps_xmm_xmm_xmmm128_imm8, INVALID;
    VCMPPS_K 16 INVALID, EVEX_Vcmpps_kr_k1_xmm_xmmm128b32_imm8;
    VCMPSD 16 VEX_Vcmpsd_xmm_xmm_xmmm64_imm8, INVALID;
    VCMPSD_K 16 INVALID, EVEX_Vcmpsd_kr_k1_xmm_xmmm64_imm8_sae;
    VCMPSS 16 VEX_Vcmpss_xmm_xmm_xmmm32_imm8, INVALID;
    VCMPSS_K 16 INVALID, EVEX_Vcmpss_kr_k1_xmm_xmmm32_imm8_sae;
    VCVTDQ2PD 16 VEX_Vcvtdq2pd_xmm_xmmm64, EVEX_Vcvtdq2pd_xmm_k1z_xmmm64b32;
    VCVTDQ2PS 16 VEX_Vcvtdq2ps_xmm_xmmm128, EVEX_Vcvtdq2ps_xmm_k1z_xmmm128b32;
    VCVTPD2PS 16 VEX_Vcvtpd2ps_xmm_xmmm128, EVEX_Vcvtpd2ps_xmm_k1z_xmmm128b64;
    VCVTPS2PD 16 VEX_Vcvtps2pd_xmm_xmmm64, EVEX_Vcvtps2pd_xmm_k1z_xmmm64b32;
    VCVTQQ2PD 16 INVALID, EVEX_Vcvtqq2pd_xmm_k1z_xmmm128b64;
    VCVTQQ2PS 16 INVALID, EVEX_Vcvtqq2ps_xmm_k1z_xmmm128b64;
    VCVTSD2SS 16 VEX_Vcvtsd2ss_xmm_xmm_xmmm64, EVEX_Vcvtsd2ss_xmm_k1z_xmm_xmmm64_er;
    VCVTSI2SD_32 16 VEX_Vcvtsi2sd_xmm_xmm_rm32, EVEX_Vcvtsi2sd_xmm_xmm_rm32_er;
    VCVTSI2SD_64 16 VEX_Vcvtsi2sd_xmm_xmm_rm64, EVEX_Vcvtsi2sd_xmm_xmm_rm64_er;
    VCVTSI2SS_32 16 VEX_Vcvtsi2ss_xmm_xmm_rm32, EVEX_Vcvtsi2ss_xmm_xmm_rm32_er;
    VCVTSI2SS_64 16 VEX_Vcvtsi2ss_xmm_xmm_rm64, EVEX_Vcvtsi2ss_xmm_xmm_rm64_er;
    VCVTSS2SD 16 VEX_Vcvtss2sd_xmm_xmm_xmmm32, EVEX_Vcvtss2sd_xmm_k1z_xmm_xmmm32_sae;
    VCVTTPD2DQ 16 VEX_Vcvttpd2dq_xmm_xmmm128, EVEX_Vcvttpd2dq_xmm_k1z_xmmm128b64;
    VCVTTPD2QQ 16 INVALID, EVEX_Vcvttpd2qq_xmm_k1z_xmmm128b64;
    VCVTTPS2DQ 16 VEX_Vcvttps2dq_xmm_xmmm128, EVEX_Vcvttps2dq_xmm_k1z_xmmm128b32;
    VCVTTPS2QQ 16 INVALID, EVEX_Vcvttps2qq_xmm_k1z_xmmm64b32;
    VCVTTSD2SI_32 16 VEX_Vcvttsd2si_r32_xmmm64, EVEX_Vcvttsd2si_r32_xmmm64_sae;
    VCVTTSD2SI_64 16 VEX_Vcvttsd2si_r64_xmmm64, EVEX_Vcvttsd2si_r64_xmmm64_sae;
    VCVTTSS2SI_32 16 VEX_Vcvttss2si_r32_xmmm32, EVEX_Vcvttss2si_r32_xmmm32_sae;
    VCVTTSS2SI_64 16 VEX_Vcvttss2si_r64_xmmm32, EVEX_Vcvttss2si_r64_xmmm32_sae;
    VCVTUDQ2PD 16 INVALID, EVEX_Vcvtudq2pd_xmm_k1z_xmmm64b32;
    VCVTUDQ2PS 16 INVALID, EVEX_Vcvtudq2ps_xmm_k1z_xmmm128b32;
    VCVTUQQ2PD 16 INVALID, EVEX_Vcvtuqq2pd_xmm_k1z_xmmm128b64;
    VCVTUQQ2PS 16 INVALID, EVEX_Vcvtuqq2ps_xmm_k1z_xmmm128b64;
    VDIVPD 16 VEX_Vdivpd_xmm_xmm_xmmm128, EVEX_Vdivpd_xmm_k1z_xmm_xmmm128b64;
    VDIVPS 16 VEX_Vdivps_xmm_xmm_xmmm128, EVEX_Vdivps_xmm_k1z_xmm_xmmm128b32;
    VDIVSD 16 VEX_Vdivsd_xmm_xmm_xmmm64, EVEX_Vdivsd_xmm_k1z_xmm_xmmm64_er;
    VDIVSS 16 VEX_Vdivss_xmm_xmm_xmmm32, EVEX_Vdivss_xmm_k1z_xmm_xmmm32_er;
    VEXTRACTI128 32 VEX_Vextracti128_xmmm128_ymm_imm8, EVEX_Vextracti32x4_xmmm128_k1z_ymm_imm8;
    VEXTRACTI64X4 64 INVALID, EVEX_Vextracti64x4_ymmm256_k1z_zmm_imm8;
    VINSERTI128 32 VEX_Vinserti128_ymm_ymm_xmmm128_imm8, EVEX_Vinserti32x4_ymm_k1z_ymm_xmmm128_imm8;
    VINSERTI64X4 64 INVALID, EVEX_Vinserti64x4_zmm_k1z_zmm_ymmm256_imm8;
    VMASKMOVPD_STORE 16 VEX_Vmaskmovpd_m128_xmm_xmm, INVALID;
    VMASKMOVPS_STORE 16 VEX_Vmaskmovps_m128_xmm_xmm, INVALID;
    VMAXPD 16 VEX_Vmaxpd_xmm_xmm_xmmm128, EVEX_Vmaxpd_xmm_k1z_xmm_xmmm128b64;
    VMAXPS 16 VEX_Vmaxps_xmm_xmm_xmmm128, EVEX_Vmaxps_xmm_k1z_xmm_xmmm128b32;
    VMAXSD 16 VEX_Vmaxsd_xmm_xmm_xmmm64, EVEX_Vmaxsd_xmm_k1z_xmm_xmmm64_sae;
    VMAXSS 16 VEX_Vmaxss_xmm_xmm_xmmm32, EVEX_Vmaxss_xmm_k1z_xmm_xmmm32_sae;
    VMINPD 16 VEX_Vminpd_xmm_xmm_xmmm128, EVEX_Vminpd_xmm_k1z_xmm_xmmm128b64;
    VMINPS 16 VEX_Vminps_xmm_xmm_xmmm128, EVEX_Vminps_xmm_k1z_xmm_xmmm128b32;
    VMINSD 16 VEX_Vminsd_xmm_xmm_xmmm64, EVEX_Vminsd_xmm_k1z_xmm_xmmm64_sae;
    VMINSS 16 VEX_Vminss_xmm_xmm_xmmm32, EVEX_Vminss_xmm_k1z_xmm_xmmm32_sae;
    VMOVD 16 VEX_Vmovd_xmm_rm32, EVEX_Vmovd_xmm_rm32;
    VMOVDQU16 16 INVALID, EVEX_Vmovdqu16_xmm_k1z_xmmm128;
    VMOVDQU16_STORE 16 INVALID, EVEX_Vmovdqu16_xmmm128_k1z_xmm;
    VMOVDQU32 16 INVALID, EVEX_Vmovdqu32_xmm_k1z_xmmm128;
    VMOVDQU32_STORE 16 INVALID, EVEX_Vmovdqu32_xmmm128_k1z_xmm;
    VMOVDQU64 16 INVALID, EVEX_Vmovdqu64_xmm_k1z_xmmm128;
    VMOVDQU64_STORE 16 INVALID, EVEX_Vmovdqu64_xmmm128_k1z_xmm;
    VMOVDQU8 16 INVALID, EVEX_Vmovdqu8_xmm_k1z_xmmm128;
    VMOVDQU8_STORE 16 INVALID, EVEX_Vmovdqu8_xmmm128_k1z_xmm;
    VMOVD_STORE 16 VEX_Vmovd_rm32_xmm, EVEX_Vmovd_rm32_xmm;
    VMOVQ 16 VEX_Vmovq_xmm_rm64, EVEX_Vmovq_xmm_rm64;
    VMOVQ_STORE 16 VEX_Vmovq_rm64_xmm, EVEX_Vmovq_rm64_xmm;
    VMOVSD 16 VEX_Vmovsd_xmm_m64, EVEX_Vmovsd_xmm_k1z_m64;
    VMOVSD_STORE 16 VEX_Vmovsd_m64_xmm, EVEX_Vmovsd_m64_k1_xmm;
    VMOVSS 16 VEX_Vmovss_xmm_m32, EVEX_Vmovss_xmm_k1z_m32;
    VMOVSS_STORE 16 VEX_Vmovss_m32_xmm, EVEX_Vmovss_m32_k1_xmm;
    VMOVUPS 16 VEX_Vmovups_xmm_xmmm128, EVEX_Vmovups_xmm_k1z_xmmm128;
    VMOVUPS_STORE 16 VEX_Vmovups_xmmm128_xmm, EVEX_Vmovups_xmmm128_k1z_xmm;
    VMULPD 16 VEX_Vmulpd_xmm_xmm_xmmm128, EVEX_Vmulpd_xmm_k1z_xmm_xmmm128b64;
    VMULPS 16 VEX_Vmulps_xmm_xmm_xmmm128, EVEX_Vmulps_xmm_k1z_xmm_xmmm128b32;
    VMULSD 16 VEX_Vmulsd_xmm_xmm_xmmm64, EVEX_Vmulsd_xmm_k1z_xmm_xmmm64_er;
    VMULSS 16 VEX_Vmulss_xmm_xmm_xmmm32, EVEX_Vmulss_xmm_k1z_xmm_xmmm32_er;
    VORPS 16 VEX_Vorps_xmm_xmm_xmmm128, EVEX_Vorps_xmm_k1z_xmm_xmmm128b32;
    VPABSB 16 VEX_Vpabsb_xmm_xmmm128, EVEX_Vpabsb_xmm_k1z_xmmm128;
    VPABSD 16 VEX_Vpabsd_xmm_xmmm128, EVEX_Vpabsd_xmm_k1z_xmmm128b32;
    VPABSQ 16 INVALID, EVEX_Vpabsq_xmm_k1z_xmmm128b64;
    VPABSW 16 VEX_Vpabsw_xmm_xmmm128, EVEX_Vpabsw_xmm_k1z_xmmm128;
    VPACKSSDW 16 VEX_Vpackssdw_xmm_xmm_xmmm128, EVEX_Vpackssdw_xmm_k1z_xmm_xmmm128b32;
    VPACKSSWB 16 VEX_Vpacksswb_xmm_xmm_xmmm128, EVEX_Vpacksswb_xmm_k1z_xmm_xmmm128;
    VPACKUSDW 16 VEX_Vpackusdw_xmm_xmm_xmmm128, EVEX_Vpackusdw_xmm_k1z_xmm_xmmm128b32;
    VPACKUSWB 16 VEX_Vpackuswb_xmm_xmm_xmmm128, EVEX_Vpackuswb_xmm_k1z_xmm_xmmm128;
    VPADDB 16 VEX_Vpaddb_xmm_xmm_xmmm128, EVEX_Vpaddb_xmm_k1z_xmm_xmmm128;
    VPADDD 16 VEX_Vpaddd_xmm_xmm_xmmm128, EVEX_Vpaddd_xmm_k1z_xmm_xmmm128b32;
    VPADDQ 16 VEX_Vpaddq_xmm_xmm_xmmm128, EVEX_Vpaddq_xmm_k1z_xmm_xmmm128b64;
    VPADDSB 16 VEX_Vpaddsb_xmm_xmm_xmmm128, EVEX_Vpaddsb_xmm_k1z_xmm_xmmm128;
    VPADDSW 16 VEX_Vpaddsw_xmm_xmm_xmmm128, EVEX_Vpaddsw_xmm_k1z_xmm_xmmm128;
    VPADDUSB 16 VEX_Vpaddusb_xmm_xmm_xmmm128, EVEX_Vpaddusb_xmm_k1z_xmm_xmmm128;
    VPADDUSW 16 VEX_Vpaddusw_xmm_xmm_xmmm128, EVEX_Vpaddusw_xmm_k1z_xmm_xmmm128;
    VPADDW 16 VEX_Vpaddw_xmm_xmm_xmmm128, EVEX_Vpaddw_xmm_k1z_xmm_xmmm128;
    VPAND 16 VEX_Vpand_xmm_xmm_xmmm128, EVEX_Vpandd_xmm_k1z_xmm_xmmm128b32;
    VPANDN 16 VEX_Vpandn_xmm_xmm_xmmm128, EVEX_Vpandnd_xmm_k1z_xmm_xmmm128b32;
    VPBLENDD 16 VEX_Vpblendd_xmm_xmm_xmmm128_imm8, INVALID;
    VPBLENDMB 16 INVALID, EVEX_Vpblendmb_xmm_k1z_xmm_xmmm128;
    VPBLENDMD 16 INVALID, EVEX_Vpblendmd_xmm_k1z_xmm_xmmm128b32;
    VPBLENDMQ 16 INVALID, EVEX_Vpblendmq_xmm_k1z_xmm_xmmm128b64;
    VPBLENDMW 16 INVALID, EVEX_Vpblendmw_xmm_k1z_xmm_xmmm128;
    VPBLENDVB 16 VEX_Vpblendvb_xmm_xmm_xmmm128_xmm, INVALID;
    VPBROADCASTB 16 VEX_Vpbroadcastb_xmm_xmmm8, EVEX_Vpbroadcastb_xmm_k1z_xmmm8;
    VPBROADCASTB_GENERAL 16 INVALID, EVEX_Vpbroadcastb_xmm_k1z_r32;
    VPBROADCASTD 16 VEX_Vpbroadcastd_xmm_xmmm32, EVEX_Vpbroadcastd_xmm_k1z_xmmm32;
    VPBROADCASTD_GENERAL 16 INVALID, EVEX_Vpbroadcastd_xmm_k1z_r32;
    VPBROADCASTQ 16 VEX_Vpbroadcastq_xmm_xmmm64, EVEX_Vpbroadcastq_xmm_k1z_xmmm64;
    VPBROADCASTQ_GENERAL 16 INVALID, EVEX_Vpbroadcastq_xmm_k1z_r64;
    VPBROADCASTW 16 VEX_Vpbroadcastw_xmm_xmmm16, EVEX_Vpbroadcastw_xmm_k1z_xmmm16;
    VPBROADCASTW_GENERAL 16 INVALID, EVEX_Vpbroadcastw_xmm_k1z_r32;
    VPCMPB 16 INVALID, EVEX_Vpcmpb_kr_k1_xmm_xmmm128_imm8;
    VPCMPD 16 INVALID, EVEX_Vpcmpd_kr_k1_xmm_xmmm128b32_imm8;
    VPCMPEQB 16 VEX_Vpcmpeqb_xmm_xmm_xmmm128, INVALID;
    VPCMPEQD 16 VEX_Vpcmpeqd_xmm_xmm_xmmm128, INVALID;
    VPCMPEQQ 16 VEX_Vpcmpeqq_xmm_xmm_xmmm128, INVALID;
    VPCMPEQW 16 VEX_Vpcmpeqw_xmm_xmm_xmmm128, INVALID;
    VPCMPGTB 16 VEX_Vpcmpgtb_xmm_xmm_xmmm128, INVALID;
    VPCMPGTD 16 VEX_Vpcmpgtd_xmm_xmm_xmmm128, INVALID;
    VPCMPGTQ 16 VEX_Vpcmpgtq_xmm_xmm_xmmm128, INVALID;
    VPCMPGTW 16 VEX_Vpcmpgtw_xmm_xmm_xmmm128, INVALID;
    VPCMPQ 16 INVALID, EVEX_Vpcmpq_kr_k1_xmm_xmmm128b64_imm8;
    VPCMPUB 16 INVALID, EVEX_Vpcmpub_kr_k1_xmm_xmmm128_imm8;
    VPCMPUD 16 INVALID, EVEX_Vpcmpud_kr_k1_xmm_xmmm128b32_imm8;
    VPCMPUQ 16 INVALID, EVEX_Vpcmpuq_kr_k1_xmm_xmmm128b64_imm8;
    VPCMPUW 16 INVALID, EVEX_Vpcmpuw_kr_k1_xmm_xmmm128_imm8;
    VPCMPW 16 INVALID, EVEX_Vpcmpw_kr_k1_xmm_xmmm128_imm8;
    VPCOMPRESSB 16 INVALID, EVEX_Vpcompressb_xmmm128_k1z_xmm;
    VPCOMPRESSD 16 INVALID, EVEX_Vpcompressd_xmmm128_k1z_xmm;
    VPCOMPRESSQ 16 INVALID, EVEX_Vpcompressq_xmmm128_k1z_xmm;
    VPCOMPRESSW 16 INVALID, EVEX_Vpcompressw_xmmm128_k1z_xmm;
    VPERM2I128 32 VEX_Vperm2i128_ymm_ymm_ymmm256_imm8, INVALID;
    VPERMB 16 INVALID, EVEX_Vpermb_xmm_k1z_xmm_xmmm128;
    VPERMD 32 VEX_Vpermd_ymm_ymm_ymmm256, EVEX_Vpermd_ymm_k1z_ymm_ymmm256b32;
    VPERMILPS 16 VEX_Vpermilps_xmm_xmm_xmmm128, EVEX_Vpermilps_xmm_k1z_xmm_xmmm128b32;
    VPERMQ 32 INVALID, EVEX_Vpermq_ymm_k1z_ymm_ymmm256b64;
    VPERMQ_IMMEDIATE 32 VEX_Vpermq_ymm_ymmm256_imm8, INVALID;
    VPERMT2B 16 INVALID, EVEX_Vpermt2b_xmm_k1z_xmm_xmmm128;
    VPERMT2D 16 INVALID, EVEX_Vpermt2d_xmm_k1z_xmm_xmmm128b32;
    VPERMT2Q 16 INVALID, EVEX_Vpermt2q_xmm_k1z_xmm_xmmm128b64;
    VPERMT2W 16 INVALID, EVEX_Vpermt2w_xmm_k1z_xmm_xmmm128;
    VPERMW 16 INVALID, EVEX_Vpermw_xmm_k1z_xmm_xmmm128;
    VPINSRB 16 VEX_Vpinsrb_xmm_xmm_r32m8_imm8, EVEX_Vpinsrb_xmm_xmm_r32m8_imm8;
    VPINSRD 16 VEX_Vpinsrd_xmm_xmm_rm32_imm8, EVEX_Vpinsrd_xmm_xmm_rm32_imm8;
    VPINSRQ 16 VEX_Vpinsrq_xmm_xmm_rm64_imm8, EVEX_Vpinsrq_xmm_xmm_rm64_imm8;
    VPINSRW 16 VEX_Vpinsrw_xmm_xmm_r32m16_imm8, EVEX_Vpinsrw_xmm_xmm_r32m16_imm8;
    VPLZCNTD 16 INVALID, EVEX_Vplzcntd_xmm_k1z_xmmm128b32;
    VPLZCNTQ 16 INVALID, EVEX_Vplzcntq_xmm_k1z_xmmm128b64;
    VPMAXSB 16 VEX_Vpmaxsb_xmm_xmm_xmmm128, EVEX_Vpmaxsb_xmm_k1z_xmm_xmmm128;
    VPMAXSD 16 VEX_Vpmaxsd_xmm_xmm_xmmm128, EVEX_Vpmaxsd_xmm_k1z_xmm_xmmm128b32;
    VPMAXSQ 16 INVALID, EVEX_Vpmaxsq_xmm_k1z_xmm_xmmm128b64;
    VPMAXSW 16 VEX_Vpmaxsw_xmm_xmm_xmmm128, EVEX_Vpmaxsw_xmm_k1z_xmm_xmmm128;
    VPMAXUB 16 VEX_Vpmaxub_xmm_xmm_xmmm128, EVEX_Vpmaxub_xmm_k1z_xmm_xmmm128;
    VPMAXUD 16 VEX_Vpmaxud_xmm_xmm_xmmm128, EVEX_Vpmaxud_xmm_k1z_xmm_xmmm128b32;
    VPMAXUQ 16 INVALID, EVEX_Vpmaxuq_xmm_k1z_xmm_xmmm128b64;
    VPMAXUW 16 VEX_Vpmaxuw_xmm_xmm_xmmm128, EVEX_Vpmaxuw_xmm_k1z_xmm_xmmm128;
    VPMINSB 16 VEX_Vpminsb_xmm_xmm_xmmm128, EVEX_Vpminsb_xmm_k1z_xmm_xmmm128;
    VPMINSD 16 VEX_Vpminsd_xmm_xmm_xmmm128, EVEX_Vpminsd_xmm_k1z_xmm_xmmm128b32;
    VPMINSQ 16 INVALID, EVEX_Vpminsq_xmm_k1z_xmm_xmmm128b64;
    VPMINSW 16 VEX_Vpminsw_xmm_xmm_xmmm128, EVEX_Vpminsw_xmm_k1z_xmm_xmmm128;
    VPMINUB 16 VEX_Vpminub_xmm_xmm_xmmm128, EVEX_Vpminub_xmm_k1z_xmm_xmmm128;
    VPMINUD 16 VEX_Vpminud_xmm_xmm_xmmm128, EVEX_Vpminud_xmm_k1z_xmm_xmmm128b32;
    VPMINUQ 16 INVALID, EVEX_Vpminuq_xmm_k1z_xmm_xmmm128b64;
    VPMINUW 16 VEX_Vpminuw_xmm_xmm_xmmm128, EVEX_Vpminuw_xmm_k1z_xmm_xmmm128;
    VPMOVM2B 16 INVALID, EVEX_Vpmovm2b_xmm_kr;
    VPMOVM2D 16 INVALID, EVEX_Vpmovm2d_xmm_kr;
    VPMOVM2Q 16 INVALID, EVEX_Vpmovm2q_xmm_kr;
    VPMOVM2W 16 INVALID, EVEX_Vpmovm2w_xmm_kr;
    VPMOVSXBD 16 VEX_Vpmovsxbd_xmm_xmmm32, EVEX_Vpmovsxbd_xmm_k1z_xmmm32;
    VPMOVSXBQ 16 VEX_Vpmovsxbq_xmm_xmmm16, EVEX_Vpmovsxbq_xmm_k1z_xmmm16;
    VPMOVSXBW 16 VEX_Vpmovsxbw_xmm_xmmm64, EVEX_Vpmovsxbw_xmm_k1z_xmmm64;
    VPMOVSXDQ 16 VEX_Vpmovsxdq_xmm_xmmm64, EVEX_Vpmovsxdq_xmm_k1z_xmmm64;
    VPMOVSXWD 16 VEX_Vpmovsxwd_xmm_xmmm64, EVEX_Vpmovsxwd_xmm_k1z_xmmm64;
    VPMOVSXWQ 16 VEX_Vpmovsxwq_xmm_xmmm32, EVEX_Vpmovsxwq_xmm_k1z_xmmm32;
    VPMOVZXBD 16 VEX_Vpmovzxbd_xmm_xmmm32, EVEX_Vpmovzxbd_xmm_k1z_xmmm32;
    VPMOVZXBQ 16 VEX_Vpmovzxbq_xmm_xmmm16, EVEX_Vpmovzxbq_xmm_k1z_xmmm16;
    VPMOVZXBW 16 VEX_Vpmovzxbw_xmm_xmmm64, EVEX_Vpmovzxbw_xmm_k1z_xmmm64;
    VPMOVZXDQ 16 VEX_Vpmovzxdq_xmm_xmmm64, EVEX_Vpmovzxdq_xmm_k1z_xmmm64;
    VPMOVZXWD 16 VEX_Vpmovzxwd_xmm_xmmm64, EVEX_Vpmovzxwd_xmm_k1z_xmmm64;
    VPMOVZXWQ 16 VEX_Vpmovzxwq_xmm_xmmm32, EVEX_Vpmovzxwq_xmm_k1z_xmmm32;
    VPMULDQ 16 VEX_Vpmuldq_xmm_xmm_xmmm128, EVEX_Vpmuldq_xmm_k1z_xmm_xmmm128b64;
    VPMULHUW 16 VEX_Vpmulhuw_xmm_xmm_xmmm128, EVEX_Vpmulhuw_xmm_k1z_xmm_xmmm128;
    VPMULHW 16 VEX_Vpmulhw_xmm_xmm_xmmm128, EVEX_Vpmulhw_xmm_k1z_xmm_xmmm128;
    VPMULLD 16 VEX_Vpmulld_xmm_xmm_xmmm128, EVEX_Vpmulld_xmm_k1z_xmm_xmmm128b32;
    VPMULLQ 16 INVALID, EVEX_Vpmullq_xmm_k1z_xmm_xmmm128b64;
    VPMULLW 16 VEX_Vpmullw_xmm_xmm_xmmm128, EVEX_Vpmullw_xmm_k1z_xmm_xmmm128;
    VPMULUDQ 16 VEX_Vpmuludq_xmm_xmm_xmmm128, EVEX_Vpmuludq_xmm_k1z_xmm_xmmm128b64;
    VPOPCNTB 16 INVALID, EVEX_Vpopcntb_xmm_k1z_xmmm128;
    VPOPCNTD 16 INVALID, EVEX_Vpopcntd_xmm_k1z_xmmm128b32;
    VPOPCNTQ 16 INVALID, EVEX_Vpopcntq_xmm_k1z_xmmm128b64;
    VPOPCNTW 16 INVALID, EVEX_Vpopcntw_xmm_k1z_xmmm128;
    VPOR 16 VEX_Vpor_xmm_xmm_xmmm128, EVEX_Vpord_xmm_k1z_xmm_xmmm128b32;
    VPSHUFB 16 VEX_Vpshufb_xmm_xmm_xmmm128, EVEX_Vpshufb_xmm_k1z_xmm_xmmm128;
    VPSHUFD 16 VEX_Vpshufd_xmm_xmmm128_imm8, EVEX_Vpshufd_xmm_k1z_xmmm128b32_imm8;
    VPSLLD 16 VEX_Vpslld_xmm_xmm_imm8, EVEX_Vpslld_xmm_k1z_xmmm128b32_imm8;
    VPSLLQ 16 VEX_Vpsllq_xmm_xmm_imm8, EVEX_Vpsllq_xmm_k1z_xmmm128b64_imm8;
    VPSLLVD 16 VEX_Vpsllvd_xmm_xmm_xmmm128, EVEX_Vpsllvd_xmm_k1z_xmm_xmmm128b32;
    VPSLLVQ 16 VEX_Vpsllvq_xmm_xmm_xmmm128, EVEX_Vpsllvq_xmm_k1z_xmm_xmmm128b64;
    VPSLLVW 16 INVALID, EVEX_Vpsllvw_xmm_k1z_xmm_xmmm128;
    VPSLLW 16 VEX_Vpsllw_xmm_xmm_imm8, EVEX_Vpsllw_xmm_k1z_xmmm128_imm8;
    VPSRAD 16 VEX_Vpsrad_xmm_xmm_imm8, EVEX_Vpsrad_xmm_k1z_xmmm128b32_imm8;
    VPSRAQ 16 INVALID, EVEX_Vpsraq_xmm_k1z_xmmm128b64_imm8;
    VPSRAVD 16 VEX_Vpsravd_xmm_xmm_xmmm128, EVEX_Vpsravd_xmm_k1z_xmm_xmmm128b32;
    VPSRAVQ 16 INVALID, EVEX_Vpsravq_xmm_k1z_xmm_xmmm128b64;
    VPSRAVW 16 INVALID, EVEX_Vpsravw_xmm_k1z_xmm_xmmm128;
    VPSRAW 16 VEX_Vpsraw_xmm_xmm_imm8, EVEX_Vpsraw_xmm_k1z_xmmm128_imm8;
    VPSRLD 16 VEX_Vpsrld_xmm_xmm_imm8, EVEX_Vpsrld_xmm_k1z_xmmm128b32_imm8;
    VPSRLDQ 16 VEX_Vpsrldq_xmm_xmm_imm8, EVEX_Vpsrldq_xmm_xmmm128_imm8;
    VPSRLQ 16 VEX_Vpsrlq_xmm_xmm_imm8, EVEX_Vpsrlq_xmm_k1z_xmmm128b64_imm8;
    VPSRLVD 16 VEX_Vpsrlvd_xmm_xmm_xmmm128, EVEX_Vpsrlvd_xmm_k1z_xmm_xmmm128b32;
    VPSRLVQ 16 VEX_Vpsrlvq_xmm_xmm_xmmm128, EVEX_Vpsrlvq_xmm_k1z_xmm_xmmm128b64;
    VPSRLVW 16 INVALID, EVEX_Vpsrlvw_xmm_k1z_xmm_xmmm128;
    VPSRLW 16 VEX_Vpsrlw_xmm_xmm_imm8, EVEX_Vpsrlw_xmm_k1z_xmmm128_imm8;
    VPSUBB 16 VEX_Vpsubb_xmm_xmm_xmmm128, EVEX_Vpsubb_xmm_k1z_xmm_xmmm128;
    VPSUBD 16 VEX_Vpsubd_xmm_xmm_xmmm128, EVEX_Vpsubd_xmm_k1z_xmm_xmmm128b32;
    VPSUBQ 16 VEX_Vpsubq_xmm_xmm_xmmm128, EVEX_Vpsubq_xmm_k1z_xmm_xmmm128b64;
    VPSUBSB 16 VEX_Vpsubsb_xmm_xmm_xmmm128, EVEX_Vpsubsb_xmm_k1z_xmm_xmmm128;
    VPSUBSW 16 VEX_Vpsubsw_xmm_xmm_xmmm128, EVEX_Vpsubsw_xmm_k1z_xmm_xmmm128;
    VPSUBUSB 16 VEX_Vpsubusb_xmm_xmm_xmmm128, EVEX_Vpsubusb_xmm_k1z_xmm_xmmm128;
    VPSUBUSW 16 VEX_Vpsubusw_xmm_xmm_xmmm128, EVEX_Vpsubusw_xmm_k1z_xmm_xmmm128;
    VPSUBW 16 VEX_Vpsubw_xmm_xmm_xmmm128, EVEX_Vpsubw_xmm_k1z_xmm_xmmm128;
    VPUNPCKLBW 16 VEX_Vpunpcklbw_xmm_xmm_xmmm128, EVEX_Vpunpcklbw_xmm_k1z_xmm_xmmm128;
    VPUNPCKLDQ 16 VEX_Vpunpckldq_xmm_xmm_xmmm128, EVEX_Vpunpckldq_xmm_k1z_xmm_xmmm128b32;
    VPUNPCKLQDQ 16 VEX_Vpunpcklqdq_xmm_xmm_xmmm128, EVEX_Vpunpcklqdq_xmm_k1z_xmm_xmmm128b64;
    VPUNPCKLWD 16 VEX_Vpunpcklwd_xmm_xmm_xmmm128, EVEX_Vpunpcklwd_xmm_k1z_xmm_xmmm128;
    VPXOR 16 VEX_Vpxor_xmm_xmm_xmmm128, EVEX_Vpxord_xmm_k1z_xmm_xmmm128b32;
    VROUNDPD 16 VEX_Vroundpd_xmm_xmmm128_imm8, EVEX_Vrndscalepd_xmm_k1z_xmmm128b64_imm8;
    VROUNDPS 16 VEX_Vroundps_xmm_xmmm128_imm8, EVEX_Vrndscaleps_xmm_k1z_xmmm128b32_imm8;
    VROUNDSD 16 VEX_Vroundsd_xmm_xmm_xmmm64_imm8, EVEX_Vrndscalesd_xmm_k1z_xmm_xmmm64_imm8_sae;
    VROUNDSS 16 VEX_Vroundss_xmm_xmm_xmmm32_imm8, EVEX_Vrndscaless_xmm_k1z_xmm_xmmm32_imm8_sae;
    VSHUFPS 16 VEX_Vshufps_xmm_xmm_xmmm128_imm8, EVEX_Vshufps_xmm_k1z_xmm_xmmm128b32_imm8;
    VSQRTPD 16 VEX_Vsqrtpd_xmm_xmmm128, EVEX_Vsqrtpd_xmm_k1z_xmmm128b64;
    VSQRTPS 16 VEX_Vsqrtps_xmm_xmmm128, EVEX_Vsqrtps_xmm_k1z_xmmm128b32;
    VSQRTSD 16 VEX_Vsqrtsd_xmm_xmm_xmmm64, EVEX_Vsqrtsd_xmm_k1z_xmm_xmmm64_er;
    VSQRTSS 16 VEX_Vsqrtss_xmm_xmm_xmmm32, EVEX_Vsqrtss_xmm_k1z_xmm_xmmm32_er;
    VSUBPD 16 VEX_Vsubpd_xmm_xmm_xmmm128, EVEX_Vsubpd_xmm_k1z_xmm_xmmm128b64;
    VSUBPS 16 VEX_Vsubps_xmm_xmm_xmmm128, EVEX_Vsubps_xmm_k1z_xmm_xmmm128b32;
    VSUBSD 16 VEX_Vsubsd_xmm_xmm_xmmm64, EVEX_Vsubsd_xmm_k1z_xmm_xmmm64_er;
    VSUBSS 16 VEX_Vsubss_xmm_xmm_xmmm32, EVEX_Vsubss_xmm_k1z_xmm_xmmm32_er;
    VUCOMISD 16 VEX_Vucomisd_xmm_xmmm64, EVEX_Vucomisd_xmm_xmmm64_sae;
    VUCOMISS 16 VEX_Vucomiss_xmm_xmmm32, EVEX_Vucomiss_xmm_xmmm32_sae;
    VXORPS 16 VEX_Vxorps_xmm_xmm_xmmm128, EVEX_Vxorps_xmm_k1z_xmm_xmmm128b32;
}
